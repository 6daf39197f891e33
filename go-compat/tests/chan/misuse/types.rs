use gosched::{chan::Receiver, select};

async fn some_needs_a_receive() {
    select! { Some(_) = std::future::ready(Some(1)) => {} }
}

async fn a_guard_is_a_bool(rx: Receiver<u8>) {
    select! { _ = rx.recv(), if 1 => {} }
}

async fn a_case_is_a_future(rx: Receiver<u8>) {
    select! { _ = rx.len() => {} }
}

fn main() {}
