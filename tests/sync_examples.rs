//! Runs the examples of `sync`, `context` and `time`.

fn output_of(example: &str) -> Vec<String> {
    let finished = testkit::run(&mut testkit::example(example));
    assert!(finished.status.success(), "{finished:?}");
    finished.stdout.lines().map(str::to_owned).collect()
}

#[test]
fn the_worker_pool_does_every_job_once() {
    let lines = output_of("worker_pool");
    assert_eq!(lines.len(), 9);
    assert!(lines.contains(&"1229 primes from 0 to 9999".to_owned()));
    assert_eq!(lines[8], "3 workers found 7837 primes below 80000");
}

#[test]
fn the_fan_out_succeeds_fails_and_times_out() {
    let expected = [
        "ok: images answered, news answered, web answered",
        "failed: maps is down",
        "failed: context deadline exceeded",
    ];
    assert_eq!(output_of("fan_out"), expected);
}

#[test]
fn the_rate_limiter_lets_no_request_through_early() {
    let lines = output_of("rate_limiter");
    assert_eq!(lines.len(), 8);
    for (request, line) in (1_u64..).zip(&lines) {
        let rest = line
            .strip_prefix(&format!("request {request} at "))
            .unwrap();
        let millis: u64 = rest.strip_suffix(" ms").unwrap().parse().unwrap();
        assert!(millis >= request.saturating_sub(3) * 50, "{lines:?}");
    }
}
