//! `#[gosched::main]` and `#[gosched::test]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::{parse_quote, Error, Expr, Ident, ItemFn, Result, ReturnType};

const UNKNOWN_TEST_OPTION: &str =
    "unknown option; expected `procs = N`, `virtual_time`, `seed = N` or `seeds = N`";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Entry {
    Main,
    Test,
}

pub(crate) fn expand(entry: Entry, options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let options = Options::parse(entry, options)?;
    let mut inner: ItemFn = syn::parse2(item)?;
    let signature = &inner.sig;
    if signature.asyncness.is_none() {
        return Err(Error::new_spanned(
            signature.fn_token,
            "this function must be `async`",
        ));
    }
    if !signature.inputs.is_empty() {
        return Err(Error::new_spanned(
            &signature.inputs,
            "this function cannot take arguments",
        ));
    }
    if !signature.generics.params.is_empty() {
        return Err(Error::new_spanned(
            &signature.generics,
            "this function cannot be generic",
        ));
    }

    let name = signature.ident.clone();
    let (marker, method) = match entry {
        Entry::Main => (quote!(), quote_spanned!(name.span()=> main)),
        Entry::Test => (
            quote!(#[::core::prelude::v1::test]),
            quote_spanned!(name.span()=> test),
        ),
    };
    // `#[should_panic]` accepts only a test that returns nothing.
    let (output, end) = match (entry, &signature.output) {
        (Entry::Test, ReturnType::Default) => (quote!(), quote!(;)),
        _ => (quote!(-> ::std::process::ExitCode), quote!()),
    };
    let attributes = std::mem::take(&mut inner.attrs);
    let visibility = std::mem::replace(&mut inner.vis, syn::Visibility::Inherited);
    let launch = options.launch(&name, &method);
    Ok(quote! {
        #marker
        #(#attributes)*
        #visibility fn #name() #output {
            #inner
            #launch #end
        }
    })
}

#[derive(Default)]
struct Options {
    procs: Option<Expr>,
    virtual_time: bool,
    seed: Option<Expr>,
    seeds: Option<Expr>,
}

impl Options {
    fn parse(entry: Entry, tokens: TokenStream) -> Result<Self> {
        let mut options = Self::default();
        let parser = syn::meta::parser(|option| {
            let name = option.path.get_ident().map(ToString::to_string);
            let slot = match (entry, name.as_deref()) {
                (_, Some("procs")) => &mut options.procs,
                (Entry::Test, Some("seed")) => &mut options.seed,
                (Entry::Test, Some("seeds")) => &mut options.seeds,
                (Entry::Test, Some("virtual_time")) => {
                    options.virtual_time = true;
                    return Ok(());
                }
                (Entry::Main, _) => {
                    return Err(option.error("unknown option; expected `procs = N`"));
                }
                (Entry::Test, _) => return Err(option.error(UNKNOWN_TEST_OPTION)),
            };
            match slot.replace(option.value()?.parse()?) {
                Some(_) => Err(option.error("this option is given twice")),
                None => Ok(()),
            }
        });
        parser.parse2(tokens)?;
        match (
            &options.procs,
            options.seed.as_ref().or(options.seeds.as_ref()),
        ) {
            (Some(procs), _) if options.virtual_time => Err(Error::new_spanned(
                procs,
                "`virtual_time` runs on one thread, and takes no `procs`",
            )),
            (_, Some(seed)) if !options.virtual_time => {
                Err(Error::new_spanned(seed, "seeds need `virtual_time`"))
            }
            _ => Ok(options),
        }
    }

    /// The expression that runs the `async fn` called `name`.
    fn launch(self, name: &Ident, method: &TokenStream) -> TokenStream {
        if self.virtual_time {
            let seed = self.seed.unwrap_or_else(|| parse_quote!(0));
            let seeds = self.seeds.unwrap_or_else(|| parse_quote!(1));
            return quote_spanned! {name.span()=>
                ::gosched::runtime::entry::test_in_virtual_time(#seed, #seeds, #name)
            };
        }
        let procs = self.procs.iter();
        quote!({
            #[allow(unused_imports)]
            use ::gosched::runtime::entry::{LocalLauncher as _, SendLauncher as _};
            let future = #name();
            (&future).launcher().#method(::gosched::Runtime::builder() #(.procs(#procs))*, future)
        })
    }
}
