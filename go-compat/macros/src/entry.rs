//! `#[gosched::main]` and `#[gosched::test]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::{Error, Expr, ItemFn, Result, ReturnType};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Entry {
    Main,
    Test,
}

pub(crate) fn expand(entry: Entry, options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let builder = builder(options)?;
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
    Ok(quote! {
        #marker
        #(#attributes)*
        #visibility fn #name() #output {
            #inner
            {
                #[allow(unused_imports)]
                use ::gosched::runtime::entry::{LocalLauncher as _, SendLauncher as _};
                let future = #name();
                (&future).launcher().#method(#builder, future) #end
            }
        }
    })
}

fn builder(options: TokenStream) -> Result<TokenStream> {
    let mut builder = quote!(::gosched::Runtime::builder());
    let parser = syn::meta::parser(|option| {
        if !option.path.is_ident("procs") {
            return Err(option.error("unknown option; expected `procs = N`"));
        }
        let procs: Expr = option.value()?.parse()?;
        builder.extend(quote!(.procs(#procs)));
        Ok(())
    });
    parser.parse2(options)?;
    Ok(builder)
}
