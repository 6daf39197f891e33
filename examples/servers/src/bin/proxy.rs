//! A TCP proxy that passes half closes on.
//!
//! ```text
//! cargo run -p gosched-servers --bin proxy -- 127.0.0.1:7002 localhost:7000
//! ```

use std::env;
use std::error::Error;
use std::net::Shutdown;
use std::time::Duration;

use futures::future::try_join;
use gosched::net::{TcpListener, TcpStream};
use gosched::{go, io, time};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

#[gosched::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let Ok([address, target]) = <[_; 2]>::try_from(Vec::from_iter(env::args().skip(1))) else {
        return Err("usage: proxy ADDRESS TARGET".into());
    };
    let listener = TcpListener::bind(address).await?;
    println!("listening on {}", listener.local_addr()?);

    while let Some((client, peer)) = listener.next_connection().await {
        let target = target.clone();
        go(async move {
            if let Err(error) = relay(&client, &target).await {
                eprintln!("{peer}: {error}");
            }
        });
    }
    Ok(())
}

async fn relay(client: &TcpStream, target: &str) -> Result<(), Box<dyn Error>> {
    let server = time::timeout(CONNECT_TIMEOUT, TcpStream::connect(target)).await??;
    try_join(pass_on(client, &server), pass_on(&server, client)).await?;
    Ok(())
}

async fn pass_on(from: &TcpStream, mut to: &TcpStream) -> std::io::Result<()> {
    io::copy(from, &mut to).await?;
    to.shutdown(Shutdown::Write)
}
