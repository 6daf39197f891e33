//! Runs the examples of the scheduler, and checks what they print.

fn output_of(example: &str) -> String {
    let finished = testkit::run(&mut testkit::example(example));
    assert!(finished.status.success(), "{finished:#?}");
    assert_eq!(finished.stderr, "");
    finished.stdout
}

#[test]
fn tour() {
    let output = output_of("tour");
    for expected in [
        "1000000 of them are alive",
        "total, 500000500000,",
        "[1, 4, 9, 16, 25, 36, 49, 64]",
        "answered \"hello\"",
        "Heartbeat 5 is",
        "moved a P to a fresh thread",
    ] {
        assert!(output.contains(expected), "no {expected:?} in:\n{output}");
    }
    assert!(!output.contains(" 0 time(s)"), "{output}");
}

#[test]
fn tickets() {
    let output = output_of("tickets");
    assert_eq!(
        output
            .lines()
            .filter(|line| line.starts_with("seller"))
            .count(),
        4
    );
    assert!(output.ends_with("1000 sold, 0 left\n"), "{output}");
}

#[test]
fn sieve() {
    let printed: Vec<u64> = output_of("sieve")
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    let primes = (2_u64..).filter(|&number| (2..number).all(|divisor| number % divisor != 0));
    assert_eq!(printed, primes.take(100).collect::<Vec<_>>());
}

#[test]
fn blocking() {
    let output = output_of("blocking");
    let beats = |runtime| -> u32 {
        let row = output.lines().find_map(|line| line.strip_prefix(runtime));
        row.and_then(|row| row.split_whitespace().next()?.parse().ok())
            .expect(&output)
    };
    assert!(beats("gosched") > beats("tokio"), "{output}");
}
