//! How much memory the operating system lets this process use.

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

/// The machine's memory, or the least limit of the cgroups that the process is in.
pub fn available_bytes() -> Option<u64> {
    let wanted = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let mut system = System::new_with_specifics(wanted).ok()?;
    let (id, wanted) = (sysinfo::get_current_pid().ok()?, ProcessRefreshKind::nothing());
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[id]),
        false,
        wanted.without_tasks(),
    );
    let limits = system.process(id).and_then(|process| process.cgroup_limits());
    Some(limits.map_or(system.total_memory(), |limits| limits.total_memory))
}
