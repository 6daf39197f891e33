fn in_go(captured: *const ()) {
    gosched::go(async move { assert!(captured.is_null()) });
}

fn in_spawn(captured: *const ()) {
    gosched::spawn(async move { captured.is_null() });
}

fn as_an_output() {
    gosched::spawn(async { std::ptr::null::<()>() });
}

fn in_spawn_blocking(captured: *const ()) {
    gosched::spawn_blocking(move || captured.is_null());
}

fn in_a_scope(captured: *const ()) {
    gosched::scope(|scope| scope.go(async move { assert!(captured.is_null()) }));
}

fn main() {}
