//! Four goroutines sell 1,000 tickets, and a lock keeps them from selling one twice.

use std::sync::Arc;

use gosched::sync::{Mutex, WaitGroup};

const TICKETS: u32 = 1_000;
const SELLERS: usize = 4;

struct BoxOffice {
    left: u32,
    sold_by: [u32; SELLERS],
}

#[gosched::main]
async fn main() {
    let office = Arc::new(Mutex::new(BoxOffice {
        left: TICKETS,
        sold_by: [0; SELLERS],
    }));
    let sellers = WaitGroup::new();
    for seller in 0..SELLERS {
        let office = office.clone();
        sellers.go(async move {
            while sell_one(&office, seller).await {
                gosched::yield_now().await;
            }
        });
    }
    sellers.wait().await;

    let office = office.lock().await;
    for (seller, sold) in office.sold_by.iter().enumerate() {
        println!("seller {seller} sold {sold}");
    }
    println!(
        "{} sold, {} left",
        office.sold_by.iter().sum::<u32>(),
        office.left
    );
}

/// Returns false when the tickets have run out.
async fn sell_one(office: &Mutex<BoxOffice>, seller: usize) -> bool {
    let mut office = office.lock().await;
    let available = office.left > 0;
    if available {
        office.left -= 1;
        office.sold_by[seller] += 1;
    }
    available
}
