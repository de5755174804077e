//! One request, from its head to its response's: who is asking, where it goes, and what is done to it on the way.

use std::{
    pin::pin,
    sync::Arc,
    time::{Instant, SystemTime},
};

use ::http::{HeaderMap, HeaderValue, Request, Response, Version, header};
use lateen_model::{Action, Direction, Forward, HttpServer, HttpSettings, Route, Routes};

use super::{
    Body, Head, Local, Upload, affinity, cors,
    edits::Edits,
    forward::{self, Rewriter},
    forwarded, grpc,
    grpc_web::Web,
    headers, intake,
    reply::{Answer, Interruption, Reply},
    retry::Attempts,
    upload::expiry,
};
use crate::{
    access::{self, Checked},
    by_weight,
    config::{self, Config, Found, Site},
    connection::{Session, Standing},
    happens,
    record::{Answered, Reason, Record, Trouble},
    telemetry::{Spelling, take_headers},
    unless,
    upstream::{Lease, Outcome, Sent, Upstream},
};

const STATUS_LINE_BYTES: u64 = "HTTP/1.1 200 OK\r\n".len() as u64;

pub(super) struct Exchange {
    record: Record,
    /// The record has the same, until it is changed.
    head: Arc<Head>,
    /// What is wrong with the request itself.
    refusal: Option<Trouble>,
    leg: Option<usize>,
    web: Option<Web>,
    /// For the response: those that are added, and those that replace the upstream's.
    added: HeaderMap,
    granted: HeaderMap,
    interruption: Option<Interruption>,
    /// The caller is a proxy of the mesh that has described itself, and is told the same of this one.
    owes_introduction: bool,
}

impl Exchange {
    /// `refusal` is what the protocol has found wrong. It is boxed, or each future that holds it would copy it.
    pub(super) fn start(session: &Arc<Session>, request: Request<Body>, refusal: Option<Trouble>) -> Box<Self> {
        let (entry, standing) = session.review();
        let (settings, (parts, body)) = (&entry.http_server().settings, request.into_parts());
        let (mut head, fitness) = intake::read(parts, settings);
        let (direction, is_from_mesh, head_size) = (entry.gate.listener.direction, session.is_from_mesh(), head.size());
        let metadata = take_headers(&mut head.headers).filter(|_| is_from_mesh || direction == Direction::Inbound);
        let remote = forwarded::describe_caller(&mut head, session, direction, settings);
        let span = entry.gate.reporter.tracer.as_ref().map(|tracer| tracer.start(&mut head.headers));
        let refusal = refusal.or((standing == Standing::Denied).then(|| Reason::Revoked.into())).or(fitness.err());
        let (head, mut record) = (Arc::new(head), Record::under(entry, session.clone()));
        (record.remote, record.request, record.upload) = (remote, Some(head.clone()), Upload::new(body));
        (record.head_size, record.span) = (head_size, span);
        record.caller = session.recognize(metadata.as_ref()).or(record.caller.take());
        let (added, granted, leg, web, interruption) = Default::default();
        let owes_introduction = is_from_mesh && metadata.is_some();
        Box::new(Self { record, head, refusal, leg, web, added, granted, interruption, owes_introduction })
    }

    pub(super) async fn answer(mut self: Box<Self>) -> Answer {
        let entry = self.record.entry.clone();
        let outcome = match self.refusal.take() {
            None => self.decide(entry.http_server()).await,
            Some(trouble) => Err(trouble.into()),
        };
        if self.record.route.is_none() {
            self.record.upstream = self.intended_upstream(entry.http_server());
        }
        self.finish(entry.http_server(), outcome)
    }

    /// A request that is refused before it is routed is reported under the service that it was for.
    fn intended_upstream(&self, server: &HttpServer) -> Option<Arc<Upstream>> {
        let config = self.record.session.shared.config();
        let site = match &server.routes {
            Routes::Fixed { .. } => self.record.entry.fixed_site()?.clone(),
            Routes::Table(table) => match config.site(table, self.head.authority.as_str()) {
                Found::Loaded(site) => site,
                Found::Listed(_) | Found::Absent => return None,
            },
        };
        let route = site.router.host().routes.get(site.router.find(&*self.head)?)?;
        let Action::Forward(forward) = &route.action else { return None };
        config.upstreams.get(&forward.legs.first()?.target.upstream).cloned()
    }

    async fn decide(&mut self, server: &HttpServer) -> Result<(Sent, Lease), Local> {
        let mut routed = None;
        if let Some(access) = self.record.entry.chain().access.clone().filter(|access| !access.delegations.is_empty()) {
            let before = self.head.clone();
            let reroutes =
                Box::pin(access::ask_authorizers(&access, &self.record, &mut self.head, &mut self.added)).await?;
            routed = (!reroutes && access.tokens.is_empty()).then_some(before);
        }
        let checked = Checked { head: self.head.clone(), remote: self.record.remote, moment: SystemTime::now() };
        self.head = checked.judge(&self.record.session, &self.record.entry)?;
        self.record.request = Some(self.head.clone());

        let routed = routed.unwrap_or_else(|| self.head.clone());
        let (site, config) = Self::site(&self.record, server, &routed).await?;
        let (router, host) = (&site.router, site.router.host());
        if host.redirect_to_https && !forwarded::is_https(&routed) {
            let location = format!("https://{}{}", routed.authority, routed.target);
            return Err(Local::from(Reason::Direct.by(None)).with_status(301).with_header(header::LOCATION, location));
        }
        let position = router.find(&*routed).ok_or_else(|| Trouble::from(Reason::NoRoute))?;
        drop(routed);
        self.record.route = Some((site.clone(), position));
        let route = &host.routes[position];
        let mirrors = match &route.action {
            Action::Forward(forward) => self.choose_upstreams(forward, &config),
            _ => Vec::new(),
        };
        drop(config);

        if server.grpc_web {
            self.web = Web::translate_request(&mut self.head, &mut self.record.upload);
        }
        if let Some(upload) = self.record.upload.as_ref().filter(|_| self.head.is_grpc()) {
            upload.count_messages();
        }
        if let Some(fault) = &route.fault {
            Box::pin(forward::inject(fault, route, &mut self.record)).await?;
        }
        if let Some(cors) = &route.cors {
            self.granted = cors::apply(router, route, cors, &self.head)?;
        }
        let direct = |status| Local::from(Reason::Direct.by(route.origin.clone())).with_status(status);
        let forward = match &route.action {
            Action::Forward(forward) => forward,
            Action::Respond { status, body } => return Err(direct(*status).with_body(body.clone().unwrap_or_default())),
            Action::Redirect(redirect) => {
                let location = router.location(redirect, &route.matches, &*self.head);
                return Err(direct(redirect.status).with_header(header::LOCATION, location));
            }
        };
        let Some(leg) = self.leg.filter(|_| self.record.upstream.is_some()) else {
            return Err(Local::from(Reason::NoUpstream.by(route.origin.clone())).with_status(forward.missing_status));
        };
        Rewriter { router, route, forward, leg, settings: &server.settings }.rewrite(&mut self.head, &self.record)?;
        self.record.request = Some(self.head.clone());
        for upstream in mirrors {
            forward::mirror(&self.record, &self.head, upstream, forward.timeout);
        }
        let sent = self.send(forward, leg, host.attempt_count, checked, server.settings.debug_headers).await;
        sent.map_err(|trouble| self.blame(trouble, route).into())
    }

    async fn site(record: &Record, server: &HttpServer, head: &Head) -> Result<(Arc<Site>, Arc<Config>), Trouble> {
        let shared = &record.session.shared;
        let (site, config) = match &server.routes {
            Routes::Table(table) => config::load(shared, |config| config.site(table, head.authority.as_str())).await?,
            Routes::Fixed { .. } => (record.entry.fixed_site().cloned(), shared.config()),
        };
        Ok((site.ok_or(Reason::NoRoute)?, config))
    }

    /// Notes the leg and its upstream, and gives the mirrors'.
    fn choose_upstreams(&mut self, forward: &Forward, config: &Config) -> Vec<Arc<Upstream>> {
        self.leg = by_weight(&forward.legs, |leg| leg.weight);
        self.record.upstream =
            self.leg.and_then(|leg| config.upstreams.get(&forward.legs[leg].target.upstream)).cloned();
        let mirrors = forward.mirrors.iter().filter(|mirror| !self.head.is_upgrade && happens(mirror.share));
        mirrors.filter_map(|mirror| config.upstreams.get(&mirror.target.upstream).cloned()).collect()
    }

    async fn send(
        &mut self,
        forward: &Forward,
        leg: usize,
        are_counted: bool,
        checked: Checked,
        is_timed: bool,
    ) -> Result<(Sent, Lease), Trouble> {
        let Self { record, head, .. } = self;
        let upstream = record.upstream.clone().ok_or(Reason::NoUpstream)?;
        let key = forward.legs[leg].target.hash_key.as_ref();
        let (hash, cookie) = key.map_or((None, None), |key| affinity::hash(key, head, record.remote.ip()));
        self.added.extend(cookie.map(|cookie| (header::SET_COOKIE, cookie)));

        // A WebSocket's request never ends, so Envoy never starts its timeout.
        let timeout = forward.timeout.filter(|_| !head.is_upgrade);
        let upload = record.upload.clone().filter(|_| timeout.is_some());
        let revocation = checked.revocation(record.session.clone(), record.entry.clone());
        let interruption = self.interruption.insert(Box::pin(async move {
            tokio::select! {
                biased;
                trouble = revocation => trouble,
                trouble = async { Box::pin(expiry(upload, timeout, Reason::Timeout)).await }, if timeout.is_some() => trouble,
            }
        }));
        record.span.iter_mut().for_each(|span| span.call_start = Some(Instant::now()));
        let start = is_timed.then(Instant::now);
        let attempts = Attempts { head, upstream: &upstream, rule: forward.retry.as_ref(), hash, are_counted };
        let (mut sent, lease) = unless(interruption.as_mut(), pin!(attempts.make(record))).await?;
        if let Some(start) = start {
            let time = match start.elapsed().as_millis() as u64 {
                0 => HeaderValue::from_static("0"),
                time => time.into(),
            };
            sent.response.headers_mut().insert(headers::SERVICE_TIME, time);
        }
        Ok((sent, lease))
    }

    fn blame(&self, trouble: Trouble, route: &Route) -> Trouble {
        if let (Reason::Timeout, Some(upstream), Some(member)) =
            (trouble.reason(), &self.record.upstream, &self.record.member)
        {
            upstream.note(member, Outcome::Failed);
        }
        let of_upstream = self.record.upstream.as_ref().and_then(|upstream| upstream.spec.origin.as_ref());
        trouble.or_by(route.origin.as_ref()).or_by(of_upstream)
    }

    fn finish(self, server: &HttpServer, outcome: Result<(Sent, Lease), Local>) -> Answer {
        let Self { mut record, head, leg, web, added, granted, mut interruption, owes_introduction, .. } = self;
        record.upload.iter().for_each(Upload::stop_keeping);
        let (mut response, lease, upgraded): (Response<Body>, _, _) = match outcome {
            Ok((Sent { response, upgraded, .. }, lease)) => (response, Some(lease), upgraded),
            Err(local) => {
                let (trouble, mut response) = local.answer(&head);
                if server.settings.invites_retry && matches!(trouble.reason(), Reason::ConnectFailed | Reason::Unsent) {
                    let (name, value) = HttpSettings::RETRY_INVITATION;
                    response.headers_mut().insert(name, header::HeaderValue::from_static(value));
                }
                (record.trouble, interruption) = (Some(trouble), None);
                (response, None, None)
            }
        };
        *response.version_mut() = Version::HTTP_11;
        headers::remove_hop_headers(response.headers_mut());
        let edits = || record.route().into_iter().flat_map(|route| route.edits(leg)).map(|it| &it.response);
        let has_edits = edits().any(|edits| *edits != Default::default());
        let is_read = has_edits || record.needs_response_headers();
        let as_it_came = if is_read { response.headers().clone() } else { HeaderMap::new() };
        let length = response.headers().get(header::CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok());
        let (status, grpc_status, at) = (response.status(), grpc::status(response.headers()), Instant::now());
        let head_size = STATUS_LINE_BYTES + headers::size(response.headers());
        record.response =
            Some(Answered { status, headers: as_it_came, head_size, grpc_status, length, trailers: None, at });
        if let Some(route) = record.route().filter(|_| has_edits) {
            Edits::new(route.edits(leg).map(|it| &it.response), &record).apply(response.headers_mut());
        }
        let fields = response.headers_mut();
        for (name, value) in &added {
            fields.append(name, value.clone());
        }
        if !granted.is_empty() {
            fields.extend(granted);
        }
        if let Some(name) = &server.settings.server_name {
            headers::set(fields, header::SERVER, name.as_str());
        }
        if owes_introduction {
            record.reporter().introduction.add_to(fields, Spelling::Metadata);
        }
        if upgraded.is_some() {
            headers::mark_upgrade(fields);
        }
        let answer = Reply::wrap(response, upgraded, record, lease, interruption);
        match web {
            Some(web) => Answer { response: web.translate_response(answer.response), ..answer },
            None => answer,
        }
    }
}
