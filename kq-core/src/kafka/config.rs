//! librdkafka's settings: ours, and the user's over them. No value is ever shown, since any may be a
//! password.

use std::collections::BTreeMap;
use std::fmt::Display;

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;

use super::jaas;
use super::native::use_built_in_resolvers;
use crate::{Error, Result};

/// The settings that a user may not set, because kq's promises rest on them or its own flags decide them.
/// `debug` is among them because kq does not show librdkafka's log.
const RESERVED: [&str; 12] = [
    "allow.auto.create.topics",
    "auto.commit.enable",
    "auto.offset.reset",
    "debug",
    "delivery.report.only.error",
    "enable.auto.commit",
    "enable.auto.offset.store",
    "enable.partition.eof",
    "group.id",
    "isolation.level",
    "partitioner",
    "transactional.id",
];

/// Settings that have two names, each with the name that kq uses. If one were set under both, either
/// value might win.
const ALIASES: [(&str, &str); 9] = [
    ("compression.codec", "compression.type"),
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("max.in.flight.requests.per.connection", "max.in.flight"),
    ("max.partition.fetch.bytes", "fetch.message.max.bytes"),
    ("message.send.max.retries", "retries"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("request.required.acks", "acks"),
    ("sasl.mechanisms", "sasl.mechanism"),
];

pub struct Config {
    /// `HOST:PORT[,HOST:PORT]`
    pub brokers: String,
    /// The setting `transactional.id.prefix`, which is kq's and not librdkafka's.
    pub transactional_id_prefix: String,
    user: BTreeMap<String, String>,
}

impl Config {
    /// As in kcat, the setting `bootstrap.servers` counts only if no `brokers` are named.
    pub fn new(brokers: &str, settings: Vec<(String, String)>) -> Result<Self> {
        let brokers = brokers.strip_suffix('/').unwrap_or(brokers);
        let mut config = Self {
            brokers: brokers.to_owned(),
            transactional_id_prefix: "kq-".into(),
            user: BTreeMap::new(),
        };
        for (name, value) in settings {
            if name == "transactional.id.prefix" {
                config.transactional_id_prefix = value;
                continue;
            }
            let plain = name.strip_prefix("topic.").filter(|rest| !rest.starts_with("metadata."));
            let plain = plain.filter(|&rest| rest != "blacklist").unwrap_or(&name);
            let name = ALIASES.iter().find(|alias| alias.0 == plain).map_or(plain, |alias| alias.1);
            match name {
                "bootstrap.servers" if brokers.is_empty() => config.brokers = addresses(&value),
                "bootstrap.servers" => {}
                "sasl.jaas.config" => config.set_login(&value)?,
                // These are for kcat's Avro decoder.
                _ if name.starts_with("schema.registry.") => {}
                _ => config.set(name, value)?,
            }
        }
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-_:[]".contains(c);
        if config.brokers.split(',').any(|it| it.is_empty() || !it.chars().all(is_plain)) {
            return Err(Error::invalid(
                "a Kafka store is kafka://HOST:PORT[,HOST:PORT] and nothing else; a user and a \
                 password go in its settings",
            ));
        }
        Ok(config)
    }

    fn set_login(&mut self, jaas_config: &str) -> Result<()> {
        let (user, password) = jaas::login(&unescape(jaas_config)).ok_or_else(|| {
            Error::invalid(
                "the Kafka setting 'sasl.jaas.config' must be one line that names PlainLoginModule \
                 or ScramLoginModule, with a username and a password and no other option",
            )
        })?;
        self.set("sasl.username", user)?;
        self.set("sasl.password", password)
    }

    fn set(&mut self, name: &str, value: String) -> Result<()> {
        if RESERVED.contains(&name) {
            return Err(Error::invalid(format!("the Kafka setting '{name}' is kq's own to set")));
        }
        let native =
            ClientConfig::new().set(name, &value).create_native_config().map_err(refused)?;
        // kq reads these settings itself, so it keeps librdkafka's one spelling of their many.
        let value = match name {
            "acks" | "enable.idempotence" | "group.protocol" | "message.timeout.ms" => {
                native.get(name).map_err(refused)?
            }
            _ => value,
        };
        if (name, value.as_str()) == ("acks", "0") {
            return Err(Error::invalid("with acks=0 kq could not say that a record is stored"));
        }
        self.user.insert(name.to_owned(), value);
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.user.get(name).map(String::as_str)
    }

    /// The settings for one client. The user's settings override its `defaults`.
    pub fn client(&self, defaults: &[(&str, &dyn Display)]) -> ClientConfig {
        use_built_in_resolvers();
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.brokers).set("client.id", "kq");
        config.set("allow.auto.create.topics", "false").set("reconnect.backoff.max.ms", "1000");
        // The OpenSSL that is built in does not know where this system keeps its CA certificates.
        if ["SSL_CERT_FILE", "SSL_CERT_DIR"].iter().all(|name| std::env::var_os(name).is_none()) {
            config.set("ssl.ca.location", "probe");
        }
        config.extend(defaults.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        config.extend(self.user.clone());
        config.set_log_level(RDKafkaLogLevel::Emerg);
        config
    }
}

/// Removes the escapes that Java puts in a file of properties.
fn unescape(value: &str) -> String {
    value.replace("\\:", ":").replace("\\=", "=")
}

/// The addresses in `bootstrap.servers`, where each may follow a protocol, as in `SASL_SSL://HOST:PORT`.
fn addresses(servers: &str) -> String {
    let servers = unescape(servers);
    let address = |server| str::split_once(server, "://").map_or(server, |(_, address)| address);
    let servers = servers.split([',', ' ']).filter(|server| !server.is_empty());
    Vec::from_iter(servers.map(address)).join(",")
}

/// The error of making a client, without the value that rdkafka would quote.
pub fn refused(error: KafkaError) -> Error {
    Error::invalid(match error {
        KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, _, name, _) => {
            format!("librdkafka has no setting '{name}'")
        }
        KafkaError::ClientConfig(_, why, name, _) => {
            // Of a list, librdkafka quotes only the item that is wrong.
            let quoting = why.rsplit_once("\" for configuration property");
            let why = quoting.map_or(why.clone(), |(_, rest)| format!("Invalid value for{rest}"));
            format!("the Kafka setting '{name}' is refused: {}", why.trim())
        }
        KafkaError::ClientCreation(why) if why.contains("GSSAPI") => {
            "set sasl.mechanism to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512".into()
        }
        KafkaError::ClientCreation(why) => {
            format!("the Kafka settings are refused: {}", why.trim())
        }
        _ => "a Kafka setting holds NUL".into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(brokers: &str, name: &str, value: &str) -> String {
        Config::new(brokers, vec![(name.into(), value.into())]).err().unwrap().to_string()
    }

    #[test]
    fn a_mistake_is_named_and_no_value_is() {
        let errors = [
            (error("ann:hunter2@host:9092", "acks", "all"), "and nothing else"),
            (error("host:9092", "sasl.pasword", "hunter2"), "no setting 'sasl.pasword'"),
            (error("host:9092", "security.protocol", "hunter2"), "'security.protocol' is refused"),
            (error("host:9092", "builtin.features", "ssl,hunter2"), "is refused"),
            (error("host:9092", "topic.auto.offset.reset", "hunter2"), "kq's own to set"),
            (error("host:9092", "request.required.acks", "0"), "acks=0"),
            (error("host:9092", "acks", "00"), "acks=0"),
            (error("host:9092", "sasl.jaas.config", "a.Other required hunter2;"), "PlainLogin"),
            (error("", "bootstrap.servers", "ann:hunter2@host:9092"), "and nothing else"),
        ];
        for (error, expected) in errors {
            assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
        }
    }
}
