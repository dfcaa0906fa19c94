//! Flags over settings over defaults.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use stigma_config::{Argument, NodeSettings, TokenKey, TokenRules, is_host_and_port, parse_node_name};
use stigma_core::players::ViewPolicy;
use stigma_core::replication::Limits;

use super::{Args, cores};
use crate::auth::{OperatorToken, TokenVerifier, read_password};
use crate::cli::support::data_dir;
use crate::clients::Guests;
use crate::cluster::ClusterOptions;
use crate::node::NodeOptions;
use crate::store::{RecoveryConsent, StoreOptions};
use crate::tick::DevControls;
use crate::tls::CertificateSource;

pub(super) fn options(args: &Args, file: &NodeSettings, game: &str) -> miette::Result<NodeOptions> {
    let loopback = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    let listen = args.listen.or(file.listen).unwrap_or(loopback(4433));
    // A public address means that strangers come in through a proxy.
    let is_private = listen.ip().to_canonical().is_loopback()
        && file.public_address.is_none()
        && file.public_url.is_none();
    let data_dir = data_dir(args.data_dir.as_deref(), file);
    let files = match &args.certificate {
        Some(chain) => Some((chain, &args.private_key)),
        None => file.certificate.as_ref().map(|chain| (chain, &file.private_key)),
    };
    if let Some(key) = file.private_key.as_ref().filter(|_| files.is_none()) {
        let argument = Argument { flag: "STIGMA_PRIVATE_KEY", text: &key.to_string_lossy() };
        Err(argument.error("a private key needs its certificate", "set STIGMA_CERTIFICATE too"))?;
    }
    let flagged_keys: Vec<_> = args.token_key.iter().cloned().map(TokenKey::at).collect();
    let token_keys = if flagged_keys.is_empty() { &file.token_keys } else { &flagged_keys };
    let operator_token = args.operator_token.as_ref().or(file.operator_token.as_ref());
    let backend_token = args.backend_token.as_ref().or(file.backend_token.as_ref());
    let files = files.map(|(chain, key)| (chain, key.as_ref().unwrap_or(chain)));
    let origins = if args.allow_origin.is_empty() { &file.allowed_origins } else { &args.allow_origin };
    let etcd = file.cluster.as_ref().and_then(|it| it.etcd.as_ref());
    let secrets = token_keys
        .iter()
        .filter_map(TokenKey::file)
        .chain(operator_token)
        .chain(backend_token)
        .chain(files.map(|(_, key)| key))
        .chain([&data_dir])
        .chain(file.cluster.as_ref().map(|it| &it.certificates))
        .chain(
            etcd.into_iter().flat_map(|it| [&it.certificate, &it.private_key, &it.password_file]).flatten(),
        );
    let scenario = args.scenario.as_ref().or(file.scenario.as_ref());
    Ok(NodeOptions {
        listen,
        http: args.http.or(file.http).unwrap_or(loopback(8080)),
        https: args.https.or(file.https),
        private_http: args.private_http.or(file.private_http),
        public_address: file.public_address.clone(),
        public_url: file.public_url.clone(),
        trusted_proxies: file.trusted_proxies.clone(),
        certificate: files
            .map(|(chain, key)| CertificateSource::Files { chain: chain.clone(), key: key.clone() }),
        operator_token: operator_token.map(|path| OperatorToken::load(path)).transpose()?,
        backend_token: backend_token.map(|path| read_password(path)).transpose()?,
        page: args.page.clone().or(file.page.clone()),
        secrets: secrets.cloned().collect(),
        data_dir,
        allowed_origins: origins.clone(),
        tokens: TokenVerifier::load(token_keys, &token_rules(args, file), game)?,
        guests: match args.guests.or(file.guests) {
            Some(true) => Guests::Anyone,
            None if is_private => Guests::Local,
            _ => Guests::Nobody,
        },
        client_timeout: Duration::from_secs(file.client_timeout_s.unwrap_or(10)),
        threads: file.threads.unwrap_or(0),
        dev: args.dev.then(|| Arc::new(DevControls::new(scenario.map(|it| it.display().to_string())))),
    })
}

fn token_rules(args: &Args, file: &NodeSettings) -> TokenRules {
    let flagged = TokenRules {
        audiences: args.token_audience.clone(),
        issuer: args.token_issuer.clone(),
        account_claim: args.token_account_claim.clone(),
        name_claim: args.token_name_claim.clone(),
    };
    flagged.or(&file.token_rules())
}

pub(super) fn cluster_options(
    args: &Args,
    file: &NodeSettings,
) -> Result<Option<ClusterOptions>, stigma_config::Error> {
    let name = args.node.as_ref().or(file.node.as_ref());
    let argument = Argument { flag: "--node", text: name.map_or("", String::as_str) };
    let address = args.cluster_address.as_ref().or(file.cluster_address.as_ref());
    let is_standby = args.standby.or(file.standby) == Some(true);
    let for_address = Argument { flag: "--cluster-address", text: address.map_or("", String::as_str) };
    if file.cluster.as_ref().is_none_or(|it| it.etcd.is_none()) && (is_standby || address.is_some()) {
        let argument = if is_standby { Argument { flag: "--standby", text: "true" } } else { for_address };
        return Err(
            argument.error("this is for a cluster on etcd", "give --config a file with [cluster.etcd]")
        );
    }
    let Some(settings) = file.cluster.clone() else {
        // Not the variable, which an image sets for every use.
        let listener = args.cluster_listen.map(|_| Argument { flag: "--cluster-listen", text: "" });
        return name.map(|_| argument).or(listener).map_or(Ok(None), |argument| {
            Err(argument.error("there is no cluster", "give --config a file with [cluster]"))
        });
    };
    if args.dev {
        let argument = Argument { flag: "--dev", text: "" };
        return Err(argument.error("this is for a server alone", "give --config a file with no [cluster]"));
    }
    let names = || settings.nodes.iter().map(|node| node.name.as_str());
    let Some(name) = name.cloned() else {
        let help = match settings.etcd {
            Some(_) => "give a name that `certs` has made a certificate for".into(),
            None => format!("give one of {}", names().collect::<Vec<_>>().join(", ")),
        };
        return Err(argument.error("a node of a cluster must say which it is", &help));
    };
    if !args.store.or(file.store).unwrap_or(true) {
        return Err(
            argument.error("a node of a cluster must store its universe", "leave out `store = false`")
        );
    }
    let address = if settings.etcd.is_some() {
        parse_node_name(&name).map_err(|help| argument.error("this is no node's name", help))?;
        let is_sound = |it: &&String| {
            is_host_and_port(it) && !it.parse::<SocketAddr>().is_ok_and(|it| it.ip().is_unspecified())
        };
        let help = "give a host and a UDP port, such as 10.0.0.1:4434";
        address
            .filter(is_sound)
            .ok_or_else(|| for_address.error("a node must say where the others reach it", help))?
    } else {
        &settings
            .nodes
            .iter()
            .find(|it| it.name == name)
            .ok_or_else(|| argument.unknown("node", names()))?
            .address
    };
    let listen = args.cluster_listen.or(file.cluster_listen);
    Ok(Some(ClusterOptions { name, address: address.clone(), listen, is_standby, settings }))
}

pub(super) fn store_options(args: &Args, file: &NodeSettings) -> Option<StoreOptions> {
    (args.store.or(file.store).unwrap_or(true) && !args.dev).then(|| StoreOptions {
        data_dir: data_dir(args.data_dir.as_deref(), file),
        checkpoint_period: Duration::from_secs(file.checkpoint_s.unwrap_or(30)),
        checkpoints_kept: file.checkpoints_kept.unwrap_or(3),
        event_bytes_max: args.events_mib.or(file.events_mib).unwrap_or(4096) << 20,
        hashes_every_tick: args.hash_every_tick,
        is_fresh: args.fresh,
        remedy: args.after_panic,
        epoch: None,
        consent: RecoveryConsent { replays_anyway: args.replay_anyway, accepts_loss: args.accept_loss },
    })
}

pub(super) fn limits(args: &Args, file: &NodeSettings) -> Limits {
    let default = Limits::default();
    Limits {
        players: file.max_clients.unwrap_or(default.players),
        players_per_network: file.max_clients_per_address.unwrap_or(default.players_per_network),
        updates_per_s: file.updates_per_s.unwrap_or(default.updates_per_s * cores() as u64 / 2),
        linger_s: file.linger_s.unwrap_or(default.linger_s),
        view_bodies: file.view_bodies.unwrap_or(default.view_bodies),
        spare_view_bodies: file.spare_view_bodies.unwrap_or(default.spare_view_bodies),
        views: ViewPolicy {
            range_mm: file.view_range_mm.unwrap_or(default.views.range_mm),
            is_open: args.open_views.or(file.open_views).unwrap_or(default.views.is_open),
        },
        bytes_per_s: file.client_bytes_per_s.unwrap_or(default.bytes_per_s),
    }
}
