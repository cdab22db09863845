use retry_runtime::{Transient, retry};

#[derive(Transient)]
struct Status(u16);

async fn mend() -> Result<(), Status> {
    Ok(())
}

#[retry(
    network,
    case(on = Status(400), fixed(1m)),
    case(on = Status(401), fixed(1m)),
    case(on = Status(402), fixed(1m)),
    case(on = Status(403), fixed(1m)),
    case(on = Status(404), fixed(1m)),
    case(on = Status(405), fixed(1m)),
    case(on = Status(406), fixed(1m)),
    case(on = Status(407), fixed(1m)),
    case(on = Status(408), fixed(1m))
)]
async fn f0() -> Result<(), Status> {
    Ok(())
}

#[retry(
    network,
    recover(on = Status(400), with = mend()),
    recover(on = Status(401), with = mend()),
    recover(on = Status(402), with = mend()),
    recover(on = Status(403), with = mend()),
    recover(on = Status(404), with = mend()),
    recover(on = Status(405), with = mend()),
    recover(on = Status(406), with = mend()),
    recover(on = Status(407), with = mend()),
    recover(on = Status(408), with = mend()),
    recover(on = Status(409), with = mend()),
    recover(on = Status(410), with = mend()),
    recover(on = Status(411), with = mend()),
    recover(on = Status(412), with = mend()),
    recover(on = Status(413), with = mend()),
    recover(on = Status(414), with = mend()),
    recover(on = Status(415), with = mend()),
    recover(on = Status(416), with = mend()),
    recover(on = Status(417), with = mend()),
    recover(on = Status(418), with = mend()),
    recover(on = Status(419), with = mend()),
    recover(on = Status(420), with = mend()),
    recover(on = Status(421), with = mend()),
    recover(on = Status(422), with = mend()),
    recover(on = Status(423), with = mend()),
    recover(on = Status(424), with = mend()),
    recover(on = Status(425), with = mend()),
    recover(on = Status(426), with = mend()),
    recover(on = Status(427), with = mend()),
    recover(on = Status(428), with = mend()),
    recover(on = Status(429), with = mend()),
    recover(on = Status(430), with = mend()),
    recover(on = Status(431), with = mend()),
    recover(on = Status(432), with = mend())
)]
async fn f1() -> Result<(), Status> {
    Ok(())
}

fn main() {}
