//! Which types may cross threads. `rejected.md` has the calls that the compiler must refuse.

/// Compiles only if the type lacks the trait, since otherwise `_` is ambiguous.
macro_rules! assert_not {
    ($type:ty: $bound:path) => {
        const _: fn() = || {
            trait Ambiguous<Marker> {
                fn check() {}
            }
            impl<T> Ambiguous<()> for T {}
            impl<T: $bound> Ambiguous<u8> for T {}
            <$type as Ambiguous<_>>::check();
        };
    };
}

assert_not!(gosched::JoinHandle<std::rc::Rc<()>>: Send);
assert_not!(gosched::runtime::EnterGuard: Send);
assert_not!(gosched::time::Sleep: Unpin);
assert_not!(gosched_executor::LocalSet: Send);
assert_not!(gosched_executor::LocalSet: Sync);

const _: fn() = || {
    fn shareable<T: Send + Sync>() {}
    shareable::<gosched::AbortHandle>();
    shareable::<gosched::Handle>();
    shareable::<gosched::JoinError>();
    shareable::<gosched::JoinHandle<()>>();
    shareable::<gosched::Runtime>();
    shareable::<gosched::time::Sleep>();
};
