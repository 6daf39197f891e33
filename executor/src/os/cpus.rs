//! How many Ps a runtime has by default.

use std::num::NonZero;
use std::thread;

/// The CPUs that this process may run on, whatever its quota.
pub fn num_cpu() -> usize {
    platform::affinity().unwrap_or_else(parallelism)
}

/// Go's rule: a cgroup's CPU quota is rounded up, and does not take the count below two.
pub(crate) fn default_procs() -> usize {
    limit(num_cpu(), platform::quota())
}

fn parallelism() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

fn limit(cpus: usize, quota: Option<usize>) -> usize {
    quota.map_or(cpus, |quota| cpus.min(quota.max(2)))
}

/// `available_parallelism` rounds a quota down, so we read it ourselves.
#[cfg(target_os = "linux")]
mod platform {
    use std::fs::read_to_string;
    use std::path::Path;

    pub(super) fn affinity() -> Option<usize> {
        rustix::thread::sched_getaffinity(None)
            .ok()
            .map(|cpus| cpus.count() as usize)
    }

    pub(super) fn quota() -> Option<usize> {
        quota_under(
            Path::new("/sys/fs/cgroup"),
            &read_to_string("/proc/self/cgroup").ok()?,
        )
    }

    /// The smallest quota, in CPUs, of the process's groups and their ancestors.
    pub(super) fn quota_under(root: &Path, membership: &str) -> Option<usize> {
        let groups = membership
            .lines()
            .filter_map(|line| line.split_once(':')?.1.split_once(':'));
        let quotas = groups.flat_map(|(controllers, group)| {
            Path::new(group.trim_start_matches('/'))
                .ancestors()
                .filter_map(move |group| {
                    let read =
                        |file| read_to_string(root.join(controllers).join(group).join(file)).ok();
                    let version_1 =
                        || Some(read("cpu.cfs_quota_us")? + " " + &read("cpu.cfs_period_us")?);
                    let text = read("cpu.max").or_else(version_1)?;
                    // No limit reads "max" or "-1".
                    let mut fields = text.split_whitespace().map(str::parse::<usize>);
                    Some(fields.next()?.ok()?.div_ceil(fields.next()?.ok()?.max(1)))
                })
        });
        quotas.min()
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    pub(super) fn affinity() -> Option<usize> {
        None
    }

    pub(super) fn quota() -> Option<usize> {
        None
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_quota_lowers_the_count_but_not_below_two() {
        for (cpus, quota, procs) in [
            (64, None, 64),
            (64, Some(3), 3),
            (64, Some(1), 2),
            (1, Some(1), 1),
            (4, Some(9), 4),
        ] {
            assert_eq!(
                super::limit(cpus, quota),
                procs,
                "{cpus} CPUs, quota {quota:?}"
            );
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_tightest_quota_of_either_cgroup_version_is_rounded_up() {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("pod/cpu.max", "250000 100000\n"),
            ("pod/app/cpu.max", "max 100000\n"),
            ("cpu,cpuacct/cpu.cfs_quota_us", "410000\n"),
            ("cpu,cpuacct/cpu.cfs_period_us", "100000\n"),
        ] {
            let path = root.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let quota = |membership| super::platform::quota_under(root.path(), membership);
        assert_eq!(quota("0::/pod/app\n"), Some(3));
        assert_eq!(quota("5:memory:/x\n4:cpu,cpuacct:/docker/1f\n"), Some(5));
        assert_eq!(quota("0::/\n"), None);
    }
}
