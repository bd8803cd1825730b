;; More calls than can be timed, some of which throw through a rare one.
(module
  (memory (export "memory") 1)
  (tag $fault)
  (func $step (param $n i32) (result i32) (local $turns i32)
    (loop $again
      (local.set $n (i32.div_u (i32.add (local.get $n) (i32.const -7)) (i32.or (local.get $turns) (i32.const 3))))
      (br_if $again (i32.lt_u (local.tee $turns (i32.add (local.get $turns) (i32.const 1))) (i32.const 8))))
    (local.get $n))
  (func $throws (throw $fault))
  (func $passes (call $throws))
  (func $catches (param $is_last i32)
    (try
      (do (if (local.get $is_last) (then (call $passes)) (else (call $throws))))
      (catch $fault)))
  (func $last)
  (func $rare (call $catches (i32.const 1)) (call $last))
  (func $_start (export "_start") (local $i i32)
    (loop $again
      (i32.store (i32.const 0) (call $step (i32.load (i32.const 0))))
      (local.set $i (i32.add (local.get $i) (i32.const 1)))
      (if (i32.and (i32.eqz (i32.rem_u (local.get $i) (i32.const 100))) (i32.ne (local.get $i) (i32.const 100)))
        (then (call $catches (i32.const 0))))
      (br_if $again (i32.lt_u (local.get $i) (i32.const 2000000))))
    (call $rare)))
