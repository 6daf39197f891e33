use gosched::{chan::Receiver, select};

enum Message {
    Job(u8),
    Stop,
}

async fn loses_stop(rx: Receiver<Message>) {
    select! { Some(Message::Job(_)) = rx.recv() => {} }
}

fn main() {}
