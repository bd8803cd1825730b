;; For a JavaScript host: a thousand tiny calls, or as many pairs of reads of its clock.
(module
  (import "host" "now" (func $now (result f64)))
  (func $tiny (param i32) (result i32) (i32.add (local.get 0) (i32.const 1)))
  (func (export "calls") (local $done i32)
    (loop (br_if 0 (i32.lt_u (local.tee $done (call $tiny (local.get $done))) (i32.const 1000)))))
  (func (export "clocks") (local $done i32)
    (loop
      (drop (call $now))
      (drop (call $now))
      (local.set $done (i32.add (local.get $done) (i32.const 1)))
      (br_if 0 (i32.lt_u (local.get $done) (i32.const 1000))))))
