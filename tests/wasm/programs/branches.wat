;; Each block of $sort runs a different number of times, and it ends the guest in a call.
(module
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1)
  (func $sort (param $n i32) (local $sum i32)
    (block $done
      (block $two
        (block $one
          (br_table $one $two $two $done (i32.rem_u (local.get $n) (i32.const 10)))) ;; 100
        (local.set $sum (i32.const 1))) ;; 10
      (loop $again
        (local.set $sum (i32.add (local.get $sum) (i32.const 1)))
        (br_if $again (i32.lt_u (local.get $sum) (i32.const 3)))) ;; 80
      (return)) ;; 30
    (if (i32.eq (local.get $n) (i32.const 99)) ;; 70
      (then
        (call $exit (i32.const 5)) ;; 1
        (local.set $sum (i32.const 0))) ;; 0
      (else (local.set $sum (i32.const 2))))) ;; 69
  (func $_start (export "_start") (local $i i32)
    (loop $again
      (call $sort (local.get $i))
      (local.set $i (i32.add (local.get $i) (i32.const 1)))
      (br $again))))
