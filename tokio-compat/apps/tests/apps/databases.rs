use futures_util::StreamExt;
use redis::AsyncCommands;
use sqlx::postgres::{PgListener, PgPoolOptions};
use tokio::task::JoinSet;

use crate::{as_task, assert_on_worker, setting};

#[tokio::test(flavor = "multi_thread")]
async fn sqlx_shares_a_pool_between_transactions() {
    as_task(async {
        let url = setting("DATABASE_URL");
        let pool = PgPoolOptions::new()
            .max_connections(4)
            .connect(&url)
            .await
            .unwrap();
        let create = "DROP TABLE IF EXISTS numbers; CREATE TABLE numbers (n int)";
        sqlx::raw_sql(create).execute(&pool).await.unwrap();

        let mut writers = JoinSet::new();
        for n in 0..40 {
            let pool = pool.clone();
            writers.spawn(async move {
                let mut transaction = pool.begin().await.unwrap();
                let insert = sqlx::query("INSERT INTO numbers VALUES ($1)").bind(n);
                insert.execute(&mut *transaction).await.unwrap();
                assert_on_worker();
                // sqlx rolls the others back, in a task that it spawns.
                if n % 2 == 0 {
                    transaction.commit().await.unwrap();
                }
            });
        }
        writers.join_all().await;
        let select = sqlx::query_scalar("SELECT n FROM numbers ORDER BY n");
        let numbers: Vec<i32> = select.fetch_all(&pool).await.unwrap();
        assert_eq!(numbers, (0..40).step_by(2).collect::<Vec<_>>());

        let mut listener = PgListener::connect_with(&pool).await.unwrap();
        listener.listen("news").await.unwrap();
        sqlx::raw_sql("NOTIFY news, 'hello'")
            .execute(&pool)
            .await
            .unwrap();
        assert_eq!(listener.recv().await.unwrap().payload(), "hello");
        drop(listener);
        pool.close().await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn redis_multiplexes_and_publishes() {
    as_task(async {
        let client = redis::Client::open(setting("REDIS_URL")).unwrap();
        // The default limits are under a second, which a busy machine can miss.
        let patient = redis::AsyncConnectionConfig::new()
            .set_connection_timeout(None)
            .set_response_timeout(None);
        let mut connection = client
            .get_multiplexed_async_connection_with_config(&patient)
            .await
            .unwrap();
        let () = connection.set("count", 0).await.unwrap();

        let increments = (0..200).map(|_| {
            let mut connection = connection.clone();
            async move {
                let count: u32 = connection.incr("count", 1).await.unwrap();
                assert_on_worker();
                count
            }
        });
        let mut counts = increments.collect::<JoinSet<_>>().join_all().await;
        counts.sort_unstable();
        assert_eq!(counts, (1..=200).collect::<Vec<_>>());

        let mut subscriber = client.get_async_pubsub().await.unwrap();
        subscriber.subscribe("news").await.unwrap();
        let () = connection.publish("news", "hello").await.unwrap();
        let message = subscriber.on_message().next().await.unwrap();
        assert_eq!(message.get_payload::<String>().unwrap(), "hello");
    })
    .await;
}
