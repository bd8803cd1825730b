// Rust panics unwind through traced frames and their drops; the standard library is
// linked in and traced too. The last panic is not caught and sets the exit status.
// requires: rustc
// build: rustc --edition 2021 --crate-name prog -C opt-level=2 {src} -o {out}
// build: rustc --edition 2021 --crate-name prog -C opt-level=0 -C symbol-mangling-version=v0 {src} -o {out}
// calls: prog::attempt=100 prog::holder=101 prog::risky=101 prog::release=101 prog::after=100
// nest: prog::holder>prog::risky
// nest: prog::attempt>prog::after
// never: prog::risky>prog::after
// never: prog::risky>prog::release
use std::panic;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static TOTAL: AtomicU64 = AtomicU64::new(0);

// Hides a value from the optimiser. Debian 12's rustc has no std::hint::black_box.
#[inline(always)]
fn black_box<T: Copy>(value: T) -> T { unsafe { std::ptr::read_volatile(&value) } }

struct Guard(u64);

impl Drop for Guard {
    fn drop(&mut self) { release(self.0); }
}

#[inline(never)]
fn release(id: u64) { TOTAL.fetch_add(id, Relaxed); }

#[inline(never)]
fn after(value: u64) { TOTAL.fetch_xor(value, Relaxed); }

#[inline(never)]
fn risky(id: u64) -> u64 {
    if id % 4 == 0 { panic!("multiple of four: {id}"); }
    black_box(id * 3)
}

#[inline(never)]
fn holder(id: u64) -> u64 {
    let _guard = Guard(id);
    risky(id) + 1
}

#[inline(never)]
fn attempt(id: u64) -> bool {
    let result = panic::catch_unwind(|| holder(id));
    after(*result.as_ref().unwrap_or(&7));
    black_box(result.is_err())
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    let panics = (0..100).filter(|&id| attempt(black_box(id))).count();
    println!("{panics} {}", TOTAL.load(Relaxed));
    holder(black_box(400));
}
