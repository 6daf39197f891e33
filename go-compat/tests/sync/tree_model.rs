//! Random trees of contexts, against a model that ends each one eagerly.

use gosched::context::{Cancel, Context};
use gosched::time;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::support::{Manual, check_seeded, ms, simulated};

#[derive(Clone, Debug)]
enum Step {
    Derive(Option<u64>),
    Cancel,
    DropHandles,
    Wait,
    AbandonWait,
    Inspect,
    Pause(u64),
}

struct Node {
    handles: Option<(Context, Cancel)>,
    waiter: Option<Manual<'static, ()>>,
    parent: usize,
    deadline: Option<u64>,
    cause: Option<String>,
}

impl Node {
    fn new(handles: (Context, Cancel), parent: usize, deadline: Option<u64>) -> Self {
        Self {
            handles: Some(handles),
            waiter: None,
            parent,
            deadline,
            cause: None,
        }
    }

    fn inspect(&self) {
        if let Some((ctx, _)) = &self.handles {
            assert_eq!(ctx.cause().map(|cause| cause.to_string()), self.cause);
        }
    }
}

/// Ends each node whose parent has ended, or whose deadline has come. Parents come first.
fn propagate(nodes: &mut [Node], clock: u64) {
    for id in 0..nodes.len() {
        let expired = nodes[id].deadline.filter(|&deadline| deadline <= clock);
        let inherited = nodes[nodes[id].parent].cause.clone();
        let cause = inherited.or(expired.map(|_| "context deadline exceeded".into()));
        nodes[id].cause = nodes[id].cause.take().or(cause);
    }
}

async fn run(steps: Vec<(Step, Index)>) {
    let mut nodes = vec![Node::new(Context::background().with_cancel(), 0, None)];
    let mut clock = 0;
    for (step, any) in steps {
        let id = any.index(nodes.len());
        match (step, nodes[id].handles.clone()) {
            (Step::Derive(None), Some((ctx, _))) => {
                nodes.push(Node::new(ctx.with_cancel(), id, None))
            }
            (Step::Derive(Some(timeout)), Some((ctx, _))) => {
                let handles = ctx.with_timeout(ms(timeout));
                nodes.push(Node::new(handles, id, Some(clock + timeout)));
            }
            (Step::Cancel, Some((_, cancel))) => {
                cancel.cancel_with(id.to_string());
                nodes[id].cause.get_or_insert(id.to_string());
            }
            (Step::Wait, Some((ctx, _))) => {
                let mut waiter = Manual::new(async move { ctx.done().await });
                assert_eq!(waiter.poll().is_ready(), nodes[id].cause.is_some());
                nodes[id].waiter = nodes[id].cause.is_none().then_some(waiter);
            }
            (Step::DropHandles, _) => nodes[id].handles = None,
            (Step::AbandonWait, _) => nodes[id].waiter = None,
            (Step::Pause(millis), _) => {
                time::sleep(ms(millis)).await;
                clock += millis;
            }
            _ => nodes[id].inspect(),
        }
        propagate(&mut nodes, clock);
        for node in &mut nodes {
            match node.waiter.take_if(|_| node.cause.is_some()) {
                Some(waiter) => waiter.finish(),
                None => assert!(!node.waiter.as_ref().is_some_and(Manual::is_woken)),
            }
        }
    }
    nodes.iter().for_each(Node::inspect);
}

#[test]
fn every_context_ends_when_and_why_the_model_says() {
    let step = prop_oneof![
        6 => prop::option::of(0..20_u64).prop_map(Step::Derive),
        1 => Just(Step::Cancel),
        1 => Just(Step::DropHandles),
        3 => Just(Step::Wait),
        1 => Just(Step::AbandonWait),
        1 => Just(Step::Inspect),
        2 => (1..5_u64).prop_map(Step::Pause),
    ];
    let steps = prop::collection::vec((step, any::<Index>()), 0..50);
    check_seeded(steps, |steps| simulated(async || run(steps).await));
}
