//! The syntax of `select!`. The choosing is done by an ordinary future in `gosched`.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{format_ident, quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Error, Expr, Ident, Lifetime, Pat, Result, Token};

/// `$crate; cases`
pub(crate) struct Select {
    gosched: TokenTree,
    cases: Vec<Case>,
    default: Option<Expr>,
}

/// `pattern = operation, if guard => body`
struct Case {
    pattern: Pat,
    /// Whether `pattern` was written inside `Some(..)`.
    until_closed: bool,
    operation: Expr,
    guard: Option<Expr>,
    body: Expr,
}

impl Parse for Select {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut select = Self {
            gosched: input.parse()?,
            cases: Vec::new(),
            default: None,
        };
        input.parse::<Token![;]>()?;
        while !input.is_empty() {
            if input.peek(Token![else]) {
                return Err(input.error("`select!` has no `else`; write `default => ..`"));
            }
            if input.peek2(Token![;])
                && input.fork().parse::<Ident>().is_ok_and(|it| it == "biased")
            {
                return Err(input.error(
                    "`select!` has no `biased`; to prefer a case, try it first in a `select!` \
                     whose `default` holds the whole choice",
                ));
            }
            if input.peek(Token![_]) && input.peek2(Token![=>]) {
                return Err(input.error("the case for when nothing is ready is `default => ..`"));
            }
            if !input.peek(Token![default]) {
                select.cases.push(input.parse()?);
                continue;
            }
            let keyword = input.parse::<Token![default]>()?;
            if select.default.is_some() {
                let message = "`select!` can have only one `default`";
                return Err(Error::new(keyword.span, message));
            }
            if !input.peek(Token![=>]) {
                return Err(input.error("expected `=>`: `default` takes no operation and no guard"));
            }
            select.default = Some(parse_body(input)?);
        }
        Ok(select)
    }
}

impl Parse for Case {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let start = input.span();
        let pattern = Pat::parse_multi_with_leading_vert(input)
            .ok()
            .filter(|_| input.peek(Token![=]) && !input.peek(Token![=>]))
            .ok_or_else(|| {
                let message = "expected `pattern = operation => body` or `default => body`; \
                               to ignore a result, write `_ = operation`";
                Error::new(start, message)
            })?;
        let (pattern, until_closed) = strip_some(pattern);
        reject_refutable(&pattern)?;
        input.parse::<Token![=]>()?;
        let operation = input.parse()?;
        if let Expr::Await(awaited) = &operation {
            let message = "`select!` awaits its cases itself; remove this `.await`";
            return Err(Error::new(awaited.await_token.span, message));
        }
        if input.peek(Token![if]) {
            return Err(input.error("a guard follows a comma: `operation, if guard`"));
        }
        let mut guard = None;
        if input.peek(Token![,]) && input.peek2(Token![if]) {
            input.parse::<Token![,]>()?;
            input.parse::<Token![if]>()?;
            guard = Some(input.parse()?);
        }
        Ok(Self {
            pattern,
            until_closed,
            operation,
            guard,
            body: parse_body(input)?,
        })
    }
}

/// `=> body,` where, as in a `match`, a block needs no comma.
fn parse_body(input: ParseStream<'_>) -> Result<Expr> {
    input.parse::<Token![=>]>()?;
    let body = Expr::parse_with_earlier_boundary_rule(input)?;
    let is_block = matches!(
        body,
        Expr::Block(_)
            | Expr::If(_)
            | Expr::Match(_)
            | Expr::Loop(_)
            | Expr::While(_)
            | Expr::ForLoop(_)
            | Expr::Unsafe(_)
    );
    if input.parse::<Option<Token![,]>>()?.is_none() && !is_block && !input.is_empty() {
        return Err(input.error("expected `,` after the body of a case"));
    }
    Ok(body)
}

fn strip_some(pattern: Pat) -> (Pat, bool) {
    match pattern {
        Pat::TupleStruct(some) if some.path.is_ident("Some") && some.elems.len() == 1 => {
            (some.elems[0].clone(), true)
        }
        other => (other, false),
    }
}

/// Explains the common mistakes. The compiler finds the rest, in the `let` that binds the pattern.
fn reject_refutable(pattern: &Pat) -> Result<()> {
    let refutable = match pattern {
        Pat::Lit(_) | Pat::Range(_) => true,
        Pat::Ident(name) => name.ident == "None",
        Pat::TupleStruct(variant) => ["Ok", "Err", "Some"]
            .iter()
            .any(|name| variant.path.is_ident(name)),
        _ => false,
    };
    if !refutable {
        return Ok(());
    }
    let message = "this pattern can fail to match, and by then the operation has happened; \
                   bind the result and `match` on it in the body";
    Err(Error::new_spanned(pattern, message))
}

impl Select {
    pub(crate) fn expand(&self) -> TokenStream {
        let gosched = &self.gosched;
        let support = quote!(#gosched::__select);
        let (chosen, output) = (local("chosen"), local("output"));

        let guards = self.cases.iter().enumerate().filter_map(|(index, case)| {
            let (name, guard) = (guard_name(index), case.guard.as_ref()?);
            Some(quote!(let #name: bool = #guard;))
        });
        let leaves: Vec<_> = (self.cases.iter().enumerate())
            .map(|(index, case)| case.leaf(index, &support))
            .collect();
        let count = leaves.len();
        let cases = tree(&leaves, &support);
        let arms = self.cases.iter().enumerate().map(|(index, case)| {
            let Case { pattern, body, .. } = case;
            let path = path_to(index, count, &output, &support);
            quote!(::core::option::Option::Some(#path) => {
                #[allow(clippy::let_unit_value, clippy::let_underscore_future)]
                let #pattern = #output;
                #body
            })
        });
        let has_default = self.default.is_some();
        let default = match &self.default {
            Some(body) => quote!(#body),
            None => quote!(::core::unreachable!()),
        };

        // The cases and their temporaries are dropped at the end of the `let`, before any body.
        quote!({
            #[allow(unused_imports)]
            use #support::AnyFuture as _;
            #(#guards)*
            let #chosen =
                #support::Selection::new(#cases, [0u32; #count], #has_default).await;
            match #chosen {
                #(#arms)*
                ::core::option::Option::None => #default,
            }
        })
    }
}

impl Case {
    /// An `Option` of the case, which is `None` if the guard is false.
    fn leaf(&self, index: usize, support: &TokenStream) -> TokenStream {
        let operation = &self.operation;
        // Type errors point at the operation.
        let span = Span::call_site().located_at(operation.span());
        let case = if self.until_closed {
            quote!(#support::until_closed(#operation))
        } else {
            quote_spanned!(span=> #support::Written(#operation).case())
        };
        let leaf = quote!(::core::option::Option::Some(#case));
        if self.guard.is_none() {
            return leaf;
        }
        // An `if` would drop the operation's temporaries. A block of edition 2021 does not.
        let (guard, label) = (
            guard_name(index),
            Lifetime::new("'case", Span::mixed_site()),
        );
        quote!(#label: {
            if !#guard {
                break #label ::core::option::Option::None;
            }
            #leaf
        })
    }
}

/// A name that the user's code cannot see.
fn local(name: &str) -> Ident {
    format_ident!("__{name}", span = Span::mixed_site())
}

fn guard_name(index: usize) -> Ident {
    local(&format!("guard{index}"))
}

/// Balanced, so that a long select stays far from the compiler's recursion limit.
fn tree(leaves: &[TokenStream], support: &TokenStream) -> TokenStream {
    match leaves {
        [] => quote!(#support::no_cases()),
        [leaf] => leaf.clone(),
        _ => {
            let (left, right) = leaves.split_at(leaves.len() / 2);
            let (left, right) = (tree(left, support), tree(right, support));
            quote!(#support::Pair { left: #left, right: #right })
        }
    }
}

/// The pattern that binds `output` to the result of leaf `index` in a [`tree`] of `count`.
fn path_to(index: usize, count: usize, output: &Ident, support: &TokenStream) -> TokenStream {
    let half = count / 2;
    if count == 1 {
        quote!(#output)
    } else if index < half {
        let rest = path_to(index, half, output, support);
        quote!(#support::Either::Left(#rest))
    } else {
        let rest = path_to(index - half, count - half, output, support);
        quote!(#support::Either::Right(#rest))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn habits_from_tokio_and_match_are_explained() {
        for (cases, words) in [
            ("biased; _ = rx.recv() => {}", "has no `biased`"),
            ("_ = rx.recv() => {} _ => {}", "is `default => ..`"),
        ] {
            let parsed = syn::parse_str::<super::Select>(&format!("gosched; {cases}"));
            let message = parsed.err().expect(cases).to_string();
            assert!(message.contains(words), "{cases}: {message}");
        }
    }
}
