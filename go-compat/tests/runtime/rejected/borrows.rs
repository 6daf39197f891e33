fn go_borrows() {
    let local = 7;
    gosched::go(async { assert_eq!(local, 7) });
}

fn a_scoped_goroutine_borrows_from_inside_the_scope() {
    gosched::scope(|scope| {
        let local = 7;
        scope.go(async { assert_eq!(local, 7) });
    });
}

fn the_scope_escapes() {
    let mut escaped = None;
    gosched::scope(|scope| escaped = Some(scope));
}

fn two_scoped_goroutines_write_one_variable() {
    let mut shared = 0;
    gosched::scope(|scope| {
        scope.go(async { shared += 1 });
        scope.go(async { shared += 1 });
    });
}

fn main() {}
