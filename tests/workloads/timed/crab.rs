// SPDX-License-Identifier: BSD-2-Clause
//! Calls add() and risky() 1,000 times each; 100 calls of risky() panic, and are caught. With an
//! argument, it first waits for a line before hold() and for another inside, and says "done" each
//! time.
use std::{env, io, panic, process, ptr};

fn opaque(value: i64) -> i64 {
    unsafe { ptr::read_volatile(&value) }
}

fn await_line() {
    println!("done");
    io::stdin().read_line(&mut String::new()).unwrap();
}

#[inline(never)]
fn add(sum: i64, value: i64) -> i64 {
    opaque(sum) + value
}

#[inline(never)]
fn risky(value: i64) -> i64 {
    if opaque(value) % 10 == 0 {
        panic::resume_unwind(Box::new(value));
    }
    value
}

#[inline(never)]
fn hold() -> i64 {
    await_line();
    opaque(risky(0))
}

fn main() {
    let mut sum = 0;

    if env::args().len() > 1 {
        await_line();
        assert!(panic::catch_unwind(hold).is_err());
    }
    for i in 0..1000 {
        sum = add(sum, panic::catch_unwind(|| risky(i)).unwrap_or(-1));
    }
    println!("sum {}", sum);
    process::exit(7);
}
