use gosched::context::{Context, Error};
use gosched::sync::ErrGroup;
use gosched::{time, yield_now};
use testkit::on_each_runtime;

use crate::support::{Log, ms, panic_message, simulated, waiting};

async fn after(delay: u64, result: Result<(), &'static str>) -> Result<(), &'static str> {
    time::sleep(ms(delay)).await;
    result
}

#[test]
fn wait_returns_the_first_error_once_all_have_finished() {
    simulated(async || {
        let (group, start) = (ErrGroup::new(), time::now());
        assert_eq!(group.wait().await, Ok(()));
        group.go(after(20, Err("second"))).await;
        group.go(after(10, Err("first"))).await;
        group.go(after(30, Ok(()))).await;
        assert_eq!(group.wait().await, Err("first"));
        assert_eq!(time::since(start), ms(30));
    });
}

#[test]
fn the_first_error_cancels_the_context_and_is_its_cause() {
    on_each_runtime(|| async {
        let (group, ctx) = ErrGroup::with_context(&Context::background());
        for _ in 0..10 {
            let ctx = ctx.clone();
            let follower = async move {
                ctx.done().await;
                Err("cancelled")
            };
            group.go(follower).await;
        }
        yield_now().await;
        group.go(async { Err("broken") }).await;
        assert_eq!(group.wait().await, Err("broken"));
        assert_eq!(ctx.cause().unwrap().to_string(), "broken");
    });
}

#[test]
fn success_cancels_the_context_when_wait_returns() {
    simulated(async || {
        let (group, ctx) = ErrGroup::with_context(&Context::background());
        group.go(after(1, Ok(()))).await;
        time::sleep(ms(5)).await;
        assert_eq!(ctx.err(), None);
        assert_eq!(group.wait().await, Ok(()));
        assert_eq!(ctx.err(), Some(Error::Canceled));
    });
}

#[test]
fn go_waits_at_the_limit() {
    simulated(async || {
        let (mut group, start, log) = (ErrGroup::new(), time::now(), Log::default());
        group.set_limit(2);
        for _ in 0..5 {
            group.go(after(10, Ok(()))).await;
            log.push(time::since(start));
        }
        assert_eq!(log.take(), [0, 0, 10, 10, 20].map(ms));
    });
}

#[test]
fn a_task_that_is_refused_or_withdrawn_at_the_limit_never_runs() {
    simulated(async || {
        let mut group = ErrGroup::new();
        assert!(panic_message(|| group.set_limit(0)).contains("at least 1"));
        group.set_limit(1);
        assert!(group.try_go(after(10, Ok(()))).is_ok());
        assert!(group.try_go(after(0, Err("refused"))).is_err());
        drop(waiting(group.go(after(0, Err("withdrawn")))));
        assert_eq!(group.wait().await, Ok(()));
        assert!(group.try_go(after(0, Ok(()))).is_ok());
    });
}
