//! Starting the server's own threads.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::thread::{Builder, JoinHandle, Scope, ScopedJoinHandle};

use crossbeam_channel::Sender;

use crate::config::THREAD_STACK_BYTES;
use crate::error::{Error, Result};

/// A thread that is this much nicer gets about a quarter of a core that another thread wants too.
#[cfg(target_os = "linux")]
const BACKGROUND_NICENESS: i32 = 5;

/// Starts a thread that the server cannot do without.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    builder(name).spawn(|| abort_on_panic(body)).map_err(cannot_start)
}

/// Starts a thread that nothing waits for. Its owner learns of its end through a channel.
pub fn detach(name: &str, body: impl FnOnce() + Send + 'static) -> Result<()> {
    builder(name).spawn(body).map(drop).map_err(cannot_start)
}

/// Starts a thread that is to work at the same time as the caller, and that nothing waits for.
pub fn help(name: &str, body: impl FnOnce() + Send + 'static) -> Result<()> {
    let started = detach(name, on_another_core(body));
    std::thread::yield_now();
    started
}

/// Like [`help`], for a thread that ends within `scope`.
pub fn help_in<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    name: &str,
    body: impl FnOnce() -> T + Send + 'scope,
) -> std::io::Result<ScopedJoinHandle<'scope, T>> {
    let started = builder(name).spawn_scoped(scope, on_another_core(body));
    std::thread::yield_now();
    started
}

/// Makes `body` first leave the core on which this is called. The caller should then yield to it.
fn on_another_core<T>(body: impl FnOnce() -> T + Send) -> impl FnOnce() -> T + Send {
    let core = Core::current();
    move || {
        core.leave();
        body()
    }
}

/// The core on which a thread was running.
///
/// In a virtual machine, Linux often starts or wakes a thread on the caller's core although another
/// is idle, and leaves it there for milliseconds. For a short task, the two would only take turns.
#[derive(Clone, Copy)]
pub struct Core(#[cfg(target_os = "linux")] usize);

#[cfg(target_os = "linux")]
impl Core {
    pub fn current() -> Self {
        Self(rustix::thread::sched_getcpu())
    }

    /// Moves the calling thread to another core, if it is on this one. It may come back later.
    pub fn leave(self) {
        use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
        if self.0 == sched_getcpu()
            && self.0 < CpuSet::MAX_CPU
            && let Ok(allowed) = sched_getaffinity(None)
        {
            let mut others = allowed;
            others.unset(self.0);
            // The first call fails if there is no other core.
            sched_setaffinity(None, &others).and_then(|()| sched_setaffinity(None, &allowed)).ok();
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl Core {
    pub fn current() -> Self {
        Self()
    }

    pub fn leave(self) {}
}

/// Ends the process if `body` panics. Others would wait for it for ever, in a server that still
/// reported health, whereas a restart loses nothing that was acknowledged.
pub fn abort_on_panic<T>(body: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| std::process::abort())
}

/// Runs `body` on a new thread that yields the processor to commits and reads, and waits for it.
/// The caller keeps its own priority, which an unprivileged thread could not get back.
pub fn in_background<T: Send>(name: &str, body: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = builder(name).spawn_scoped(scope, || {
            lower_priority();
            body()
        });
        join(thread, name)
    })
}

/// Runs `body` on all inputs at once, and returns the results in order. The last input runs on the
/// calling thread, and the other threads have its priority.
pub fn in_parallel<I: Send, T: Send>(
    inputs: impl IntoIterator<Item = I>,
    body: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut inputs: Vec<_> = inputs.into_iter().collect();
    let own = inputs.pop();
    std::thread::scope(|scope| {
        let start = |input| Builder::new().spawn_scoped(scope, || body(input));
        let threads: Vec<_> = inputs.into_iter().map(start).collect();
        let own = own.map(&body);
        // Every thread is joined before an error returns, or the scope would pass its panic on.
        let results: Vec<_> = threads.into_iter().map(|thread| join(thread, "helper")).collect();
        results.into_iter().chain(own).collect()
    })
}

/// Runs `other` on a new thread while the calling one runs `own`, and returns the result of `other`.
pub fn beside<T: Send>(
    other: impl FnOnce() -> Result<T> + Send,
    own: impl FnOnce() -> Result<()>,
) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = help_in(scope, "helper", other);
        own().and(join(thread, "helper"))
    })
}

fn join<T>(thread: std::io::Result<ScopedJoinHandle<'_, Result<T>>>, name: &str) -> Result<T> {
    let outcome = thread.map_err(cannot_start)?.join();
    outcome.unwrap_or_else(|_| Err(Error::internal(format!("the {name} panicked"))))
}

/// Frees a value on another thread. Its last owner may hold a lock, or be a client's statement.
pub fn drop_later(value: impl Send + 'static) {
    static DROPPER: LazyLock<Sender<Box<dyn Send>>> = LazyLock::new(|| {
        let (sender, values) = crossbeam_channel::unbounded();
        // Without the thread, `send` fails and frees the value itself.
        spawn("dropper", move || values.into_iter().for_each(drop)).ok();
        sender
    });
    DROPPER.send(Box::new(value)).ok();
}

/// Only Linux gives each thread a nice value of its own.
pub fn lower_priority() {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{getpid, getpriority_process, setpriority_process};
        let niceness = getpriority_process(Some(getpid())).unwrap_or(0) + BACKGROUND_NICENESS;
        setpriority_process(Some(rustix::thread::gettid()), niceness).ok();
    }
}

fn builder(name: &str) -> Builder {
    Builder::new().name(name.into()).stack_size(THREAD_STACK_BYTES)
}

fn cannot_start(error: std::io::Error) -> Error {
    Error::internal(format!("cannot start a thread: {error}"))
}
