//! Stamps the build date into the version line.

use jiff::Timestamp;

fn main() {
    println!("cargo::rerun-if-env-changed=SOURCE_DATE_EPOCH");
    let built = match std::env::var("SOURCE_DATE_EPOCH") {
        Ok(seconds) => seconds
            .parse()
            .ok()
            .and_then(|seconds| Timestamp::from_second(seconds).ok())
            .expect("SOURCE_DATE_EPOCH must be a number of seconds since 1970"),
        Err(_) => Timestamp::now(),
    };
    println!(
        "cargo::rustc-env=BUILD_DATE={}",
        built.strftime("%a %d %B %Y")
    );
}
