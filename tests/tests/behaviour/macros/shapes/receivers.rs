use std::cell::Cell;
use std::io::Result;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;

use retry_runtime::retry;
use retry_tests::{Flaky, recovers};

struct Client {
    flaky: &'static Flaky,
    name: String,
    tries: usize,
}

fn client(flaky: &'static Flaky) -> Client {
    Client { flaky, name: "client".into(), tries: 0 }
}

fn bump(client: impl std::ops::DerefMut<Target = Client>) {
    { client }.tries += 1;
}

impl Client {
    #[retry(network)]
    async fn shared(&self) -> Result<&str> {
        self.flaky.call().await?;
        Ok(&self.name)
    }

    #[retry(network)]
    async fn unique(&mut self) -> Result<usize> {
        self.tries += 1;
        self.flaky.call().await.map(|_| self.tries)
    }

    #[retry(network)]
    async fn unique_lending_shared(&mut self) -> Result<&str> {
        self.flaky.call().await?;
        Ok(&self.name)
    }

    #[retry(network)]
    async fn unique_given_away(&mut self) -> Result<usize> {
        struct Nested(usize);
        impl Nested {
            fn get(&self) -> usize {
                self.0
            }
        }
        let flaky = self.flaky;
        let this = self;
        this.tries += 1;
        flaky.call().await.map(|_| Nested(this.tries).get())
    }

    #[retry(network)]
    async fn unique_to_generic(&mut self) -> Result<usize> {
        let flaky = self.flaky;
        bump(self);
        assert_eq!(stringify!(self), "self", "what macros print is left alone");
        flaky.call().await
    }

    #[retry(network)]
    async fn unique_moved_into_a_block(&mut self) -> Result<usize> {
        async move {
            self.tries += 1;
            self.flaky.call().await.map(|_| self.tries)
        }
        .await
    }

    #[retry(network)]
    async fn owned(self) -> Result<usize> {
        self.flaky.call().await.map(|_| self.name.len())
    }

    #[retry(network)]
    async fn owned_mut(mut self) -> Result<usize> {
        self.tries += 1;
        self.flaky.call().await.map(|_| self.tries)
    }

    #[retry(network)]
    async fn owned_giving_a_field(self) -> Result<Vec<u8>> {
        let bytes = String::into_bytes(self.name);
        self.flaky.call().await.map(|_| bytes)
    }

    #[retry(network)]
    async fn boxed(self: Box<Self>) -> Result<usize> {
        self.flaky.call().await
    }

    #[retry(network)]
    async fn arc(self: Arc<Self>) -> Result<usize> {
        let this = Arc::clone(&self);
        tokio::spawn(async move { this.flaky.call().await }).await?
    }

    #[retry(network)]
    async fn arc_reference(self: &Arc<Self>) -> Result<usize> {
        self.flaky.call().await
    }

    #[retry(network)]
    async fn rc(self: Rc<Self>) -> Result<usize> {
        self.flaky.call().await
    }

    #[retry(network)]
    async fn pinned(self: Pin<&mut Self>) -> Result<usize> {
        let this = self.get_mut();
        this.tries += 1;
        this.flaky.call().await.map(|_| this.tries)
    }

    #[retry(network)]
    async fn pinned_mut(mut self: Pin<&mut Self>) -> Result<usize> {
        self.tries += 1;
        self.as_mut().flaky.call().await.map(|_| self.tries)
    }

    #[retry(network)]
    async fn connect(flaky: &'static Flaky) -> Result<Self> {
        flaky.call().await.map(|tries| Self { tries, ..client(flaky) })
    }
}

#[tokio::test(start_paused = true)]
async fn by_reference() {
    recovers!(|flaky| client(flaky).shared(), "client");
    recovers!(|flaky| client(flaky).unique(), 3);
    recovers!(|flaky| client(flaky).unique_lending_shared(), "client");
    recovers!(|flaky| client(flaky).unique_given_away(), 3);
    recovers!(|flaky| client(flaky).unique_to_generic(), 3);
    recovers!(|flaky| client(flaky).unique_moved_into_a_block(), 3);
}

#[tokio::test(start_paused = true)]
async fn by_value() {
    recovers!(|flaky| client(flaky).owned(), 6);
    recovers!(|flaky| client(flaky).owned_mut(), 3);
    recovers!(|flaky| client(flaky).owned_giving_a_field(), b"client");
}

#[tokio::test(start_paused = true)]
async fn behind_pointers() {
    recovers!(|flaky| Box::new(client(flaky)).boxed(), 3);
    recovers!(|flaky| Arc::new(client(flaky)).arc(), 3);
    recovers!(|flaky| Arc::new(client(flaky)).arc_reference(), 3);
    recovers!(local, |flaky| Rc::new(client(flaky)).rc(), 3);
    recovers!(|flaky| pin!(client(flaky)).pinned(), 3);
    recovers!(|flaky| pin!(client(flaky)).pinned_mut(), 3);
}

#[tokio::test(start_paused = true)]
async fn no_receiver() {
    assert_eq!(Client::connect(Flaky::failing(2)).await.unwrap().tries, 3);
}

#[tokio::test(start_paused = true)]
async fn a_copy_receiver_may_be_given_away() {
    #[derive(Clone, Copy)]
    struct Handle(&'static Flaky);

    impl Handle {
        #[retry(network)]
        async fn call(self) -> Result<usize> {
            async move { self.0.call().await }.await
        }
    }

    recovers!(|flaky| Handle(flaky).call(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_receiver_that_is_not_sync_stays_send() {
    struct Counter(Cell<usize>, &'static Flaky);

    impl Counter {
        #[retry(network)]
        async fn unique(&mut self) -> Result<usize> {
            self.0.set(self.0.get() + 1);
            self.1.call().await.map(|_| self.0.get())
        }

        #[retry(network)]
        async fn owned(self) -> Result<usize> {
            self.0.set(self.0.get() + 1);
            self.1.call().await.map(|_| self.0.get())
        }
    }

    recovers!(|flaky| Counter(Cell::new(0), flaky).unique(), 3);
    recovers!(|flaky| Counter(Cell::new(0), flaky).owned(), 3);
}

#[tokio::test(start_paused = true)]
async fn trait_methods() {
    trait Source {
        type Error: std::error::Error + 'static;

        async fn read(&self) -> std::result::Result<usize, Self::Error>;

        #[retry(network, on = Self::Error)]
        async fn read_patiently(&self) -> std::result::Result<usize, Self::Error> {
            self.read().await
        }

        async fn read_twice(&mut self) -> Result<usize>;
    }

    impl Source for Client {
        type Error = std::io::Error;

        async fn read(&self) -> Result<usize> {
            self.flaky.call().await
        }

        #[retry(network)]
        async fn read_twice(&mut self) -> Result<usize> {
            Ok(self.read().await? * 2)
        }
    }

    recovers!(|flaky| client(flaky).read_patiently(), 3);
    recovers!(|flaky| client(flaky).read_twice(), 6);
}
