use gosched::{chan::Receiver, select};

async fn mistakes(rx: Receiver<u8>) {
    select! { default => {} default => {} }
    select! { default, if true => {} }
    select! { else => {} }
    select! { rx.recv() => {} }
    select! { _ = rx.recv().await => {} }
    select! { _ = rx.recv() if true => {} }
    select! { _ = rx.recv() => 1 default => 2 }
    select! { None = rx.recv() => {} }
    select! { Some(0) = rx.recv() => {} }
    select! { Ok(()) = tx.send(1) => {} }
}

fn main() {}
