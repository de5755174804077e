//! Ejecting members that keep failing.

use std::time::{Duration, Instant};

use lateen_model::Outliers;

use super::{Member, Upstream};
use crate::lock;

const LONGEST_EJECTION: Duration = Duration::from_secs(300);

#[derive(Clone, Copy)]
pub(crate) enum Outcome {
    Answered(u16),
    /// It could not be reached, broke off, or took too long.
    Failed,
}

/// The counts are of failures in a row.
#[derive(Default)]
pub(super) struct Health {
    server_errors: u32,
    gateway_errors: u32,
    local_errors: u32,
    /// Each ejection lasts longer than the one before. Each interval in good health takes one off.
    ejections: u32,
    back_at: Option<Instant>,
}

impl Health {
    /// If it is ejected now.
    pub(super) fn back_at(&self, now: Instant) -> Option<Instant> {
        self.back_at.filter(|moment| *moment > now)
    }

    /// Says whether a limit is reached.
    fn count(&mut self, limits: &Outliers, outcome: Outcome) -> bool {
        let next = |count: u32, has_failed: bool| if has_failed { count.saturating_add(1) } else { 0 };
        let status = match outcome {
            Outcome::Failed if limits.local_errors.is_some() => None,
            Outcome::Failed => Some(503),
            Outcome::Answered(status) if limits.error_statuses.is_empty() => Some(status),
            Outcome::Answered(status) => Some(if limits.error_statuses.contains(&status) { 500 } else { 200 }),
        };
        self.local_errors = next(self.local_errors, status.is_none());
        if let Some(status) = status {
            self.server_errors = next(self.server_errors, status >= 500);
            self.gateway_errors = next(self.gateway_errors, matches!(status, 502..=504));
        }
        let counts = [self.server_errors, self.gateway_errors, self.local_errors];
        let limits = [limits.server_errors, limits.gateway_errors, limits.local_errors.unwrap_or(0)];
        counts.into_iter().zip(limits).any(|(count, limit)| limit > 0 && count >= limit)
    }

    fn eject(&mut self, limits: &Outliers, now: Instant) {
        let healthy_for = self.back_at.map_or(Duration::ZERO, |moment| now - moment);
        let ejections = self.ejections.saturating_sub(healthy_for.div_duration_f64(limits.interval) as u32) + 1;
        let time =
            limits.base_ejection_time.saturating_mul(ejections).min(LONGEST_EJECTION.max(limits.base_ejection_time));
        *self = Self { ejections, back_at: Some(now + time), ..Self::default() };
    }
}

impl Upstream {
    pub(crate) fn note(&self, member: &Member, outcome: Outcome) {
        let Some(limits) = &self.spec.outliers else { return };
        if !lock(&member.health).count(limits, outcome) {
            return;
        }
        let (now, mut state) = (Instant::now(), lock(&self.state));
        let is_ejected = |member: &Member| lock(&member.health).back_at(now).is_some();
        let ejected = state.members.values().filter(|member| is_ejected(member)).count();
        if !is_ejected(member) && (ejected + 1) * 100 <= limits.max_ejected_percent as usize * state.members.len() {
            lock(&member.health).eject(limits, now);
            state.plan = None;
            tracing::info!("ejected {} from {}", member.place, self.spec.id);
        }
    }
}
