//! What a dump says of each wait.

use gosched::context::Context;
use gosched::runtime::dump;
use gosched::sync::{Cond, ErrGroup, Mutex, Once, RwLock, Semaphore, WaitGroup};
use gosched::time::{Ticker, Timer};
use gosched_executor::GoroutineState;
use gosched_executor::wait::WaitReason as Reason;

use crate::support::{HOUR, settle, simulated};

static MUTEX: Mutex<()> = Mutex::new(());
static RW_LOCK: RwLock<()> = RwLock::new(());
static ONCE: Once = Once::new();

#[test]
fn every_wait_names_its_reason_and_its_callers_line() {
    simulated(async || {
        let _held = (MUTEX.lock().await, RW_LOCK.write().await);
        let _running = crate::support::waiting(ONCE.call(std::future::pending()));
        let (semaphore, wg, free) = (Semaphore::new(1), WaitGroup::new(), Mutex::new(()));
        let _taken = (semaphore.acquire(1).await, wg.add(1));
        let (group, ctx) = (ErrGroup::<()>::new(), Context::background());

        let mut expected = Vec::new();
        macro_rules! park {
            ($reason:ident, $wait:expr) => {
                let task = async move {
                    _ = $wait.await;
                    Ok(())
                };
                group.go(task).await;
                expected.push((Reason::$reason, line!()));
            };
        }
        park!(Mutex, MUTEX.lock());
        park!(RwLockRead, RW_LOCK.read());
        park!(RwLockWrite, RW_LOCK.write());
        park!(Once, ONCE.call(async {}));
        park!(Semaphore, semaphore.acquire(1));
        park!(WaitGroup, wg.wait());
        park!(Cond, Cond::new().wait(free.lock().await));
        park!(Context, ctx.done());
        park!(Sleep, Timer::new(HOUR).wait());
        park!(Sleep, Ticker::new(HOUR).tick());
        settle().await;

        let mut found = Vec::new();
        for goroutine in dump().goroutines() {
            if let GoroutineState::Waiting { reason, at } = goroutine.state {
                assert_eq!([at.file(), goroutine.started_at.file()], [file!(); 2]);
                found.push((reason, at.line()));
            }
        }
        found.sort_by_key(|&(_, line)| line);
        assert_eq!(found, expected);
    });
}
