//! The procedural macros of gosched.

mod entry;
mod select;

/// Runs an `async fn main` on a new runtime, which becomes the default one.
///
/// A `main` that is `Send` is an ordinary goroutine; another runs on the main thread. When it
/// returns, the process exits and waits for nobody. `#[gosched::main(procs = 4)]` sets the Ps.
///
/// A deadlock, or SIGQUIT, prints every goroutine and exits with status 2.
#[proc_macro_attribute]
pub fn main(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let expanded = entry::expand(entry::Entry::Main, options.into(), item.into());
    expanded
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Runs an `async` test on a runtime of its own. A panic in any of its goroutines fails it alone.
///
/// `#[gosched::test(procs = 4)]` sets the Ps.
///
/// With `virtual_time` the clock moves only when every goroutine is waiting, and a deadlock or a
/// goroutine left behind fails the test. `seed = S` fixes the schedule and the choices of `select!`,
/// `seeds = N` tries N schedules, and a failure prints the `GOSCHED_SEED` that replays it.
#[proc_macro_attribute]
pub fn test(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let expanded = entry::expand(entry::Entry::Test, options.into(), item.into());
    expanded
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// The engine of `gosched::select!`, which passes its `$crate` first.
#[doc(hidden)]
#[proc_macro]
pub fn select_cases(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let select = syn::parse_macro_input!(input as select::Select);
    select.expand().into()
}
