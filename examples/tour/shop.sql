-- A shop with 50 customers and 40,000 orders, for docs/tour.md.
CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, cents INTEGER);
INSERT INTO customer SELECT value, 'customer ' || value FROM generate_series(1, 50);
INSERT INTO orders SELECT value, 1 + value % 4000, value % 997 FROM generate_series(1, 40000);
