//! The S3 server as another client sees it, and a proxy that can misbehave at a chosen request.

#![allow(dead_code, reason = "a build without S3 uses a part")]

use std::sync::{Arc, Mutex};

use regex::Regex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use crate::support::{broker_env, unique};

pub fn endpoint() -> String {
    broker_env("DLQCTL_TEST_S3")
}

pub fn env_for(endpoint: &str) -> Vec<(String, String)> {
    let pairs = [
        ("AWS_ENDPOINT_URL_S3", endpoint),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
    ];
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}

/// A request or an answer.
#[derive(Debug, Clone, Default)]
pub struct Http {
    pub line: String,
    /// The names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Http {
    async fn read_head(from: &mut BufReader<TcpStream>) -> Option<Self> {
        let mut lines = from.lines();
        let mut http = Self { line: lines.next_line().await.ok()??, ..Self::default() };
        while let Some((name, value)) = lines.next_line().await.ok()??.split_once(':') {
            http.headers.push((name.to_lowercase(), value.trim().into()));
        }
        Some(http)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(found, _)| found == name).map(|(_, value)| &**value)
    }

    pub fn remove(&mut self, start_of_name: &str) {
        self.headers.retain(|(name, _)| !name.starts_with(start_of_name));
    }

    fn bytes(&self) -> Vec<u8> {
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        [format!("{}\r\n{headers}connection: close\r\n\r\n", self.line).as_bytes(), &self.body]
            .concat()
    }

    pub fn is(&self, method: &str, part_of_target: &str) -> bool {
        self.line.starts_with(method) && self.line.contains(part_of_target)
    }

    /// Whether this request changes anything but a lock.
    pub fn changes_an_archive(&self) -> bool {
        ["PUT", "POST", "DELETE"].iter().any(|method| self.line.starts_with(method))
            && !self.line.contains("/.lock")
    }

    /// Sends this request to the server, over HTTP/1.0 so that the answer is not in chunks.
    async fn send(mut self) -> Option<Self> {
        self.line = self.line.replace("HTTP/1.1", "HTTP/1.0");
        let mut server = TcpStream::connect(endpoint().trim_start_matches("http://")).await.ok()?;
        server.write_all(&self.bytes()).await.ok()?;
        let mut server = BufReader::new(server);
        let mut answer = Self::read_head(&mut server).await?;
        server.read_to_end(&mut answer.body).await.ok()?;
        answer.remove("connection");
        Some(answer)
    }
}

/// A part of the bucket that no other test uses.
pub struct Prefix(String);

impl Prefix {
    pub fn new() -> Self {
        Self(unique("test"))
    }

    pub fn url(&self, name: &str) -> String {
        format!("s3://dlqctl/{}/{name}", self.0)
    }

    async fn request(&self, method: &str, target: &str, body: &[u8]) -> Vec<u8> {
        let headers = [("host", "127.0.0.1".into()), ("content-length", body.len().to_string())];
        let headers = headers.map(|(name, value)| (name.to_owned(), value)).into();
        let line = format!("{method} /dlqctl{target} HTTP/1.0");
        let answer = Http { line, headers, body: body.into() }.send().await.unwrap();
        assert!(answer.line.contains(" 20"), "{method} {target}: {}", answer.line);
        answer.body
    }

    pub async fn get(&self, name: &str) -> Vec<u8> {
        self.request("GET", &format!("/{}/{name}", self.0), &[]).await
    }

    pub async fn put(&self, name: &str, body: &[u8]) {
        self.request("PUT", &format!("/{}/{name}", self.0), body).await;
    }

    pub async fn delete(&self, name: &str) {
        self.request("DELETE", &format!("/{}/{name}", self.0), &[]).await;
    }

    async fn keys(&self, query: &str) -> Vec<String> {
        let listing = self.request("GET", &format!("?{query}&prefix={}/", self.0), &[]).await;
        let key = Regex::new(&format!("<Key>{}/([^<]*[^</])</Key>", self.0)).unwrap();
        let listing = String::from_utf8(listing).unwrap();
        let mut keys: Vec<String> = key.captures_iter(&listing).map(|it| it[1].into()).collect();
        keys.sort();
        keys
    }

    /// Lists the objects at any depth.
    pub async fn names(&self) -> Vec<String> {
        self.keys("list-type=2").await
    }

    pub async fn unfinished_uploads(&self) -> Vec<String> {
        self.keys("uploads").await
    }

    /// Has a manifest say that all its segments are years old.
    pub async fn backdate(&self, manifest: &str) {
        let text = String::from_utf8(self.get(manifest).await).unwrap();
        let year = Regex::new(r#""(written|claimed)":"\d{4}"#).unwrap();
        self.put(manifest, year.replace_all(&text, r#""$1":"2020"#).as_bytes()).await;
    }
}

pub enum Treatment {
    Pass,
    /// The server carries the request out, and the connection is closed without an answer.
    LoseAnswer,
    /// The answer is this status and error code, and the server hears nothing.
    Answer(u16, &'static str),
    /// The answer says that the bucket is in this region.
    Redirect(&'static str),
    /// The answer gets this header too.
    AddHeader(&'static str, &'static str),
    /// The connection is closed after this many bytes of the answer's body.
    CutAfter(usize),
    /// The request is passed on once the gate is opened.
    Hold(Gate),
    /// The server carries the request out, and the answer waits for the gate.
    HoldAnswer(Gate),
}

#[derive(Clone, Default)]
pub struct Gate {
    pub reached: CancellationToken,
    pub opened: CancellationToken,
}

impl Gate {
    async fn pass(&self) {
        self.reached.cancel();
        self.opened.cancelled().await;
    }
}

type Rule = Box<dyn FnMut(&mut Http) -> Treatment + Send>;

pub struct Proxy {
    pub url: String,
    rule: Arc<Mutex<Rule>>,
}

impl Proxy {
    pub fn start() -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let rule: Arc<Mutex<Rule>> = Arc::new(Mutex::new(Box::new(|_| Treatment::Pass)));
        let (listener, shared) = (TcpListener::from_std(listener).unwrap(), rule.clone());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(serve(BufReader::new(client), shared.clone()));
            }
        });
        Self { url, rule }
    }

    /// `rule` may also change the request.
    pub fn treat(&self, rule: impl FnMut(&mut Http) -> Treatment + Send + 'static) {
        *self.rule.lock().unwrap() = Box::new(rule);
    }

    /// Gives the `number`th request that `picks` this treatment, counting from 0.
    pub fn treat_one(
        &self,
        number: usize,
        picks: impl Fn(&Http) -> bool + Send + 'static,
        treatment: fn(Gate) -> Treatment,
    ) -> Gate {
        let (gate, mut numbers) = (Gate::default(), 0..);
        let shared = gate.clone();
        self.treat(move |request| match picks(request) && numbers.next() == Some(number) {
            true => treatment(shared.clone()),
            false => Treatment::Pass,
        });
        gate
    }
}

fn error(status: u16, code: &str) -> Http {
    let body = format!("<Error><Code>{code}</Code></Error>").into_bytes();
    let headers = vec![("content-length".into(), body.len().to_string())];
    Http { line: format!("HTTP/1.1 {status} Error"), headers, body }
}

async fn serve(mut client: BufReader<TcpStream>, rule: Arc<Mutex<Rule>>) -> Option<()> {
    let mut request = Http::read_head(&mut client).await?;
    request.body = vec![0; request.header("content-length").map_or(0, |it| it.parse().unwrap())];
    client.read_exact(&mut request.body).await.ok()?;
    let treatment = rule.lock().unwrap()(&mut request);
    // The signature would not fit a changed request.
    request.remove("authorization");
    if let Treatment::Hold(gate) = &treatment {
        gate.pass().await;
    }
    let answer = match treatment {
        Treatment::Answer(status, code) => Some(error(status, code)),
        Treatment::Redirect(_) => Some(error(301, "PermanentRedirect")),
        _ => request.send().await,
    };
    // A busy server may fail the request, and the client's next try would then pass the gate by.
    if let Treatment::HoldAnswer(gate) = &treatment {
        gate.pass().await;
    }
    let mut answer = answer?;
    match treatment {
        Treatment::LoseAnswer => return None,
        Treatment::Redirect(region) => {
            answer.headers.push(("x-amz-bucket-region".into(), region.into()));
        }
        Treatment::AddHeader(name, value) => answer.headers.push((name.into(), value.into())),
        Treatment::CutAfter(count) => answer.body.truncate(count),
        _ => {}
    }
    client.write_all(&answer.bytes()).await.ok()
}
