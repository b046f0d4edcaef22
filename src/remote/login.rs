//! Opening the socket, and proving who we are.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::message::frontend;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};

use super::frames::{Fields, malformed};
use super::{Address, Connection, SslMode, tls};
use crate::error::{Result, bail, sql_error};
use crate::scram::{BOUND_MECHANISM, ClientExchange, MECHANISM};

/// A query that waits for a lock sends nothing, so only TCP's probes notice a vanished server.
const KEEPALIVE: Duration = Duration::from_secs(10);

// The kinds of Authentication message.
const OK: u32 = 0;
const CLEARTEXT: u32 = 3;
const MD5: u32 = 5;
const SASL: u32 = 10;
const SASL_CONTINUE: u32 = 11;
const SASL_FINAL: u32 = 12;

pub(super) trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

/// Returns the socket and, under TLS, the hash that binds a login to the server's certificate.
pub(super) async fn dial(address: &Address) -> Result<(Box<dyn Socket>, Option<Vec<u8>>)> {
    let Address { host, port, ssl_mode, .. } = address;
    let unreachable = |cause: std::io::Error| {
        sql_error!(UnableToConnect, "cannot connect to the upstream at {host}:{port}: {cause}")
            .with_hint("Check the host and the port, and the upstream's listen_addresses.")
    };
    if host.starts_with('/') {
        let socket = UnixStream::connect(format!("{host}/.s.PGSQL.{port}")).await;
        return Ok((Box::new(socket.map_err(unreachable)?), None));
    }
    let mut socket = TcpStream::connect((host.as_str(), *port)).await.map_err(unreachable)?;
    let keepalive = TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE);
    SockRef::from(&socket).set_tcp_keepalive(&keepalive).map_err(unreachable)?;
    socket.set_nodelay(true).map_err(unreachable)?;
    if *ssl_mode == SslMode::Disable {
        return Ok((Box::new(socket), None));
    }
    let mut request = BytesMut::new();
    frontend::ssl_request(&mut request);
    socket.write_all(&request).await.map_err(unreachable)?;
    match socket.read_u8().await.map_err(unreachable)? {
        b'S' => {
            let stream = tls::shake_hands(socket, address).await?;
            let hash = tls::end_point_hash(&stream);
            Ok((Box::new(stream), hash))
        }
        b'N' if *ssl_mode == SslMode::Prefer => Ok((Box::new(socket), None)),
        b'N' => Err(sql_error!(UnableToConnect, "the upstream does not support TLS (SSL)")
            .with_hint("Set ssl = on there, or ssl.mode = 'prefer' here.")),
        _ => Err(unreachable(std::io::Error::other("it does not answer as PostgreSQL does"))),
    }
}

pub(super) async fn authenticate(
    connection: &mut Connection,
    address: &Address,
    end_point_hash: Option<Vec<u8>>,
) -> Result<()> {
    let (user, password) = (address.user.as_bytes(), address.password.as_bytes());
    let (method, body) = next_request(connection).await?;
    let offers_binding = method == SASL
        && body.split(|byte| *byte == 0).any(|name| name == BOUND_MECHANISM.as_bytes());
    let end_point_hash = end_point_hash.filter(|_| offers_binding);
    if address.requires_channel_binding && end_point_hash.is_none() {
        bail!(UnableToConnect, "channel binding is required, but the upstream does not offer it");
    }
    match method {
        OK => return Ok(()),
        CLEARTEXT => connection.send(|out| frontend::password_message(password, out)).await?,
        MD5 => {
            let hash = md5_hash(user, password, Fields(&body).u32()?.to_be_bytes());
            connection.send(|out| frontend::password_message(hash.as_bytes(), out)).await?;
        }
        SASL => scram(connection, &address.password, end_point_hash).await?,
        _ => {
            let error = sql_error!(
                FeatureNotSupported,
                "the upstream asks for an authentication method that is not supported"
            );
            return Err(error.with_hint("Use scram-sha-256 for this role in its pg_hba.conf."));
        }
    }
    expect_request(connection, OK).await.map(drop)
}

async fn scram(connection: &mut Connection, password: &str, hash: Option<Vec<u8>>) -> Result<()> {
    let mechanism = if hash.is_some() { BOUND_MECHANISM } else { MECHANISM };
    let exchange = ClientExchange::new(hash);
    let first = exchange.first_message();
    connection
        .send(|out| frontend::sasl_initial_response(mechanism, first.as_bytes(), out))
        .await?;
    let proof = exchange.prove(password, &expect_request(connection, SASL_CONTINUE).await?)?;
    connection.send(|out| frontend::sasl_response(proof.message.as_bytes(), out)).await?;
    if expect_request(connection, SASL_FINAL).await? != proof.expected_reply {
        bail!(UnableToConnect, "the upstream did not prove that it knows the password");
    }
    Ok(())
}

async fn next_request(connection: &mut Connection) -> Result<(u32, Bytes)> {
    let (b'R', body) = connection.receive().await? else { return Err(malformed("login")) };
    Ok((Fields(&body).u32()?, body.slice(size_of::<u32>()..)))
}

async fn expect_request(connection: &mut Connection, expected: u32) -> Result<Bytes> {
    let (kind, body) = next_request(connection).await?;
    if kind == expected { Ok(body) } else { Err(malformed("login")) }
}
