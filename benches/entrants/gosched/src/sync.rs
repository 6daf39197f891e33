use gosched::sync::WaitGroup;
use workloads::adapter::{Portable, WaitGroups};

use crate::Gosched;

impl WaitGroups for Gosched {
    type Group = WaitGroup;

    fn go_in(group: &mut WaitGroup, task: impl Future<Output = ()> + Portable) {
        group.go(task);
    }

    async fn wait(group: WaitGroup) {
        group.wait().await;
    }
}
