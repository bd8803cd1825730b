use std::fmt;

struct Word(usize);

impl fmt::Display for Word {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.0)
    }
}

fn collatz(n: usize) -> usize {
    match n {
        1 => 0,
        _ if n % 2 == 0 => 1 + collatz(n / 2),
        _ => 1 + collatz(3 * n + 1),
    }
}

fn main() {
    for _ in 0..3 {
        println!("{}", Word(collatz(27)));
    }
}
