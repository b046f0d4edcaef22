//! A certificate for the tests of TLS.

use std::path::Path;
use std::process::Command;

/// The files of a certificate for 127.0.0.1 and of its key.
pub fn certificate(folder: &Path) -> [String; 2] {
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=freshet \
                   -addext subjectAltName=IP:127.0.0.1 -out cert.pem -keyout key.pem";
    openssl(folder, request);
    ["cert.pem", "key.pem"].map(|name| folder.join(name).to_str().unwrap().to_owned())
}

pub fn openssl(folder: &Path, arguments: &str) {
    let made =
        Command::new("openssl").args(arguments.split_whitespace()).current_dir(folder).output();
    assert!(made.expect("openssl should be installed").status.success(), "{arguments}");
}
