//! The body of a response that a client has received.

use std::fmt;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{self, Poll};

use gosched::context::Context;
use http_body_util::BodyExt;
use hyper::body::{Bytes, Frame, Incoming, SizeHint};

use super::explain;

/// The body of a response. Reading it fails once the request's context is done.
///
/// To read it in parts or up to a limit, use `http_body_util`'s `BodyExt::frame` or `Limited`.
pub struct Body {
    /// `None` once it has been cancelled.
    incoming: Option<Incoming>,
    ctx: Context,
    /// A wait for the context, made when the body first has to wait.
    done: Option<Pin<Box<dyn Future<Output = ()> + Send + Sync>>>,
}

impl Body {
    pub(super) fn new(incoming: Incoming, ctx: &Context) -> Self {
        Self {
            incoming: Some(incoming),
            ctx: ctx.clone(),
            done: None,
        }
    }

    /// Reads all of it.
    pub async fn bytes(self) -> io::Result<Bytes> {
        Ok(self.collect().await?.to_bytes())
    }

    /// Reads all of it, as UTF-8.
    pub async fn text(self) -> io::Result<String> {
        String::from_utf8(self.bytes().await?.into()).map_err(|error| {
            let message = format!("the response is not text: {error}");
            io::Error::new(ErrorKind::InvalidData, message)
        })
    }

    fn poll_done(&mut self, cx: &mut task::Context<'_>) -> Poll<()> {
        let done = self.done.get_or_insert_with(|| {
            let ctx = self.ctx.clone();
            Box::pin(async move { ctx.done().await })
        });
        done.as_mut().poll(cx)
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut task::Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        // A body that has been read to its end is whole, whatever has become of the context.
        if self.is_end_stream() {
            return Poll::Ready(None);
        }
        loop {
            // The context comes first, or a fast and endless body would never be cancelled.
            if let Some(error) = self.ctx.err() {
                self.incoming = None;
                return Poll::Ready(Some(Err(error.into())));
            }
            let incoming = self.incoming.as_mut().expect("the context is not done");
            let frame = Pin::new(incoming).poll_frame(cx);
            if frame.is_ready() || self.poll_done(cx).is_pending() {
                return frame.map_err(explain);
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.incoming.as_ref().is_some_and(Incoming::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        (self.incoming.as_ref()).map_or_else(SizeHint::new, Incoming::size_hint)
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body").finish_non_exhaustive()
    }
}
