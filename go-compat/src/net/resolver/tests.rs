//! The resolver, with a name server that answers when the test lets it.

use std::io::ErrorKind;
use std::sync::mpsc;

use futures::future::join_all;
use futures::poll;
use gosched_executor::{Runtime, budget};
use testkit::{DEADLINE, deadline, on_procs, waiting};

use super::*;

/// A lookup that has begun: its name, and where to send its answer.
type Query = (String, mpsc::Sender<Answer>);

fn mock(limit: usize) -> (&'static Resolver, Receiver<Query>) {
    let (asked, queries) = crate::chan::unbounded();
    let resolver = Resolver::new(limit, move |name| {
        let (reply, answer) = mpsc::channel();
        asked.try_send((name.to_owned(), reply)).unwrap();
        answer.recv().unwrap()
    });
    (Box::leak(Box::new(resolver)), queries)
}

fn loopback(port: u16) -> Vec<SocketAddr> {
    vec![([127, 0, 0, 1], port).into()]
}

/// Starts a lookup, and gives up on it.
fn abandon(resolver: &'static Resolver, name: &str) {
    budget::nested(|| drop(waiting(resolver.resolve(name.to_owned(), 1))));
}

#[test]
fn callers_of_one_name_share_a_lookup_even_if_its_starter_has_gone() {
    on_procs(2, async {
        let (resolver, queries) = mock(8);
        (0..100).for_each(|_| abandon(resolver, "one"));
        let mut callers = join_all([80, 443].map(|port| resolver.resolve("one".into(), port)));
        assert!(poll!(&mut callers).is_pending());
        queries
            .recv()
            .await
            .unwrap()
            .1
            .send(Ok(loopback(0)))
            .unwrap();
        let answers: Vec<_> = callers.await.into_iter().map(Result::unwrap).collect();
        assert_eq!(answers, [loopback(80), loopback(443)]);
        assert!(queries.try_recv().is_err());
    });
}

#[test]
fn a_failure_reaches_every_caller_and_is_not_kept() {
    on_procs(2, async {
        let (resolver, queries) = mock(8);
        for _ in 0..2 {
            let mut callers = join_all([1, 2].map(|port| resolver.resolve("one".into(), port)));
            assert!(poll!(&mut callers).is_pending());
            let (_, reply) = queries.recv().await.unwrap();
            reply.send(Err(ErrorKind::TimedOut.into())).unwrap();
            for error in callers.await.into_iter().map(Result::unwrap_err) {
                assert_eq!(error.kind(), ErrorKind::TimedOut);
                assert!(error.to_string().starts_with("cannot look up \"one\""));
            }
        }
    });
}

#[test]
fn lookups_beyond_the_limit_wait_and_never_start_if_they_are_given_up() {
    on_procs(2, async {
        let (resolver, queries) = mock(2);
        (0..100).for_each(|number| abandon(resolver, &number.to_string()));
        let patient = crate::spawn(resolver.resolve("patient".into(), 80));
        let mut names = Vec::new();
        for _ in 0..3 {
            let (name, reply) = queries.recv().await.unwrap();
            reply.send(Ok(loopback(0))).unwrap();
            names.push(name);
        }
        names.sort();
        assert_eq!(names, ["0", "1", "patient"]);
        assert_eq!(patient.await.unwrap().unwrap(), loopback(80));
        assert!(queries.try_recv().is_err());
    });
}

#[test]
fn a_runtime_that_has_shut_down_fails_its_lookup_and_leaves_room_for_others() {
    deadline(|| {
        let (resolver, queries) = mock(1);
        let runtime = Runtime::builder().procs(1).build().unwrap();
        let handle = runtime.handle().clone();
        _ = runtime.shutdown(DEADLINE);
        let error = handle
            .block_on(resolver.resolve("one".into(), 80))
            .unwrap_err();
        assert!(error.to_string().contains("shut down"), "{error}");

        on_procs(1, async move {
            let caller = crate::spawn(resolver.resolve("one".into(), 80));
            queries
                .recv()
                .await
                .unwrap()
                .1
                .send(Ok(loopback(0)))
                .unwrap();
            assert_eq!(caller.await.unwrap().unwrap(), loopback(80));
        });
    });
}
