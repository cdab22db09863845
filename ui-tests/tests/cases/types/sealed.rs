struct Seconds;

impl retry_runtime::requirements::DurationOrOption for Seconds {
    fn hint(&self) -> Option<std::time::Duration> {
        None
    }
}

fn main() {}
