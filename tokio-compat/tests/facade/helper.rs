use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc::{self, error::SendTimeoutError};

use crate::{current_thread, in_a_task, one_worker};

async fn send_to_a_full_channel() {
    let (tx, _rx) = mpsc::channel(1);
    tx.send(1).await.unwrap();
    let outcome = tx.send_timeout(2, Duration::from_millis(1)).await;
    assert_eq!(outcome, Err(SendTimeoutError::Timeout(2)));
}

#[test]
fn send_timeout_expires_in_tasks_and_in_goroutines() {
    in_a_task(|| async {
        send_to_a_full_channel().await;
        gosched::spawn(send_to_a_full_channel()).await.unwrap();
    });
}

#[test]
fn a_blocking_task_can_reach_the_helper() {
    in_a_task(|| async {
        let work = || gosched::block_on(send_to_a_full_channel());
        tokio::task::spawn_blocking(work).await.unwrap();
    });
}

#[test]
fn dropping_a_runtime_finishes_a_write_that_was_not_flushed() {
    testkit::deadline(|| {
        let path = format!(
            "{}/unflushed-{}",
            env!("CARGO_TARGET_TMPDIR"),
            std::process::id()
        );
        let bytes = vec![1; 1 << 20];
        for runtime in [current_thread(), one_worker()] {
            runtime.block_on(async {
                let mut file = tokio::fs::File::create(&path).await.unwrap();
                file.write_all(&bytes).await.unwrap();
            });
            drop(runtime);
            assert_eq!(std::fs::metadata(&path).unwrap().len(), 1 << 20);
            std::fs::remove_file(&path).unwrap();
        }
    });
}
