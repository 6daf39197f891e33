//! tokio's companion crates, which between them wrap nearly every type that it has.

use std::io::Read;
use std::rc::Rc;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::task::{self, JoinSet};
use tokio_stream::wrappers::JoinSetStream;
use tokio_util::io::SyncIoBridge;
use tokio_util::task::{JoinMap, LocalPoolHandle};
use tokio_util::time::DelayQueue;

use crate::as_task;

#[tokio::test(flavor = "multi_thread")]
async fn tokio_util_and_tokio_stream_wrap_tasks_timers_and_sockets() {
    as_task(async {
        let mut outputs = JoinSetStream::new(JoinSet::from_iter([async { 7 }]));
        assert_eq!(outputs.next().await.unwrap().unwrap(), 7);

        let mut named = JoinMap::new();
        named.spawn("idle", std::future::pending::<()>());
        named.abort("idle");
        assert!(
            named
                .join_next()
                .await
                .unwrap()
                .1
                .unwrap_err()
                .is_cancelled()
        );

        let pinned = LocalPoolHandle::new(1).spawn_pinned(|| async {
            let not_send = Rc::new(7);
            task::yield_now().await;
            *not_send
        });
        assert_eq!(pinned.await.unwrap(), 7);

        let mut queue = DelayQueue::new();
        queue.insert("later", Duration::from_secs(3600));
        queue.insert("sooner", Duration::from_millis(1));
        assert_eq!(queue.next().await.unwrap().into_inner(), "sooner");

        let (mut writer, reader) = UnixStream::pair().unwrap();
        let mut bridge = SyncIoBridge::new(reader);
        let count = task::spawn_blocking(move || bridge.read_to_end(&mut Vec::new()));
        writer.write_all(&vec![0; 1 << 20]).await.unwrap();
        drop(writer);
        assert_eq!(count.await.unwrap().unwrap(), 1 << 20);
    })
    .await;
}
