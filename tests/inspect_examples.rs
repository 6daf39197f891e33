//! The examples of `docs/debugging.md`.

#[cfg(target_os = "linux")]
#[test]
fn hang_is_reported_at_the_lines_that_the_manual_shows() {
    let finished = testkit::run(&mut testkit::example("hang"));
    assert_eq!(finished.status.code(), Some(2));
    assert!(finished.stderr.contains("8 goroutines ("), "{finished:?}");
    let places = finished.stderr.lines().filter(|it| it.starts_with("    "));
    assert_eq!(places.clone().count(), 4, "{finished:?}");
    for place in places {
        assert!(
            include_str!("../docs/debugging.md").contains(place),
            "{place}"
        );
    }
}

#[test]
fn hand_off_finishes_and_counts() {
    let finished = testkit::run(&mut testkit::example("hand_off"));
    let count = finished.stdout.trim().strip_prefix("hand-offs: ");
    assert!(
        count.is_some_and(|it| it.parse::<u64>().is_ok()),
        "{finished:?}"
    );
}
