//! Replacing the root without breaking a connection.
//!
//! The command changes only the CA's folder. Control planes load it as they would any change, and report who follows.

mod gate;
mod plan;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use lateen_identity::{Authority, LoadError, Material};
use tokio::time::{Instant, sleep};

pub use crate::status::Proxies;
pub use gate::Progress;
pub use plan::{Direction, Stage, Step};

use crate::status::Fingerprints;
use crate::{Error, folder, parse_duration};
use gate::Gate;
use plan::Plan;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// The folder that the control planes have as their --ca-dir
    #[arg(long, value_name = "DIR")]
    pub ca_dir: PathBuf,
    /// The CA to move to [default: a new self-signed root]
    #[arg(long, value_name = "DIR", conflicts_with = "rollback")]
    pub to: Option<PathBuf>,
    /// Go back to the old root, by the same steps in reverse
    #[arg(long)]
    pub rollback: bool,
    /// A control plane's monitoring port. Name every replica
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:15014")]
    pub control: Vec<String>,
    /// How long to wait for the proxies at each step
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_duration)]
    pub timeout: Duration,
    /// How long all proxies must have been done, so that any that are reconnecting are counted
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    pub settle: Duration,
    /// Go on without the proxies that cannot follow a rotation. They will be cut off
    #[arg(long)]
    pub leave_behind: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum RotationError {
    #[error(transparent)]
    Folder(#[from] Error),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error("cannot use {}: {reason}", path.display())]
    State { path: PathBuf, reason: String },
    #[error("--control {0} is not an http or https URL")]
    Control(String),
    #[error("another rotation is running in this folder")]
    Busy,
    #[error("there is no rotation to roll back")]
    NothingToRollBack,
    #[error("a rollback is under way; finish it with --rollback")]
    RollingBack,
    #[error("a rotation to another CA is under way; finish it without --to, or undo it with --rollback")]
    OtherTarget,
    #[error("the CA has been replaced since {} was written; delete that file to start afresh", .0.display())]
    Replaced(PathBuf),
    #[error("nothing was changed, since not every control plane serves this folder: {}", .0.join("; "))]
    NotServed(Vec<String>),
    #[error("timed out: {0}\n{hint}Run the command again to go on; --rollback goes back to the old root.", hint = hint(.0))]
    Timeout(Box<Progress>),
}

fn hint(progress: &Progress) -> &'static str {
    match progress.unable.count {
        0 => "",
        _ => "Proxies that do not subscribe to the trust bundle would be cut off; --leave-behind accepts that.\n",
    }
}

/// Starts, resumes or undoes a rotation, and returns the authority that it leaves in force.
///
/// `report` hears the progress at every look. The work may be cancelled or killed at any point.
pub async fn rotate(args: &Args, mut report: impl FnMut(&Progress)) -> Result<Authority, RotationError> {
    let (path, gate) = (args.ca_dir.as_path(), Gate::new(&args.control)?);
    let _lock = lock(path)?;
    let Some(mut plan) = prepare(args, &gate).await? else { return Ok(Authority::load(path)?) };
    loop {
        let material = plan.material();
        let authority = Authority::from_material(&material, path)?;
        plan.save(path)?;
        for (name, text) in folder::changes(&Material::read(path)?, &material) {
            folder::write(path, name, &text)?;
        }
        wait(args, &gate, plan.step, &Fingerprints::of(&authority), &mut report).await?;
        if let Some(next) = plan.step.toward(plan.step.direction) {
            plan.step = next;
            continue;
        }
        plan.finished = true;
        match plan.step.direction {
            // The old CA stays on record, so that even a finished rotation can be undone.
            Direction::Forward => plan.save(path)?,
            Direction::Back => folder::remove(path, plan::FILE)?,
        }
        return Ok(authority);
    }
}

/// The system releases it when the process ends, however it ends.
fn lock(path: &Path) -> Result<File, RotationError> {
    let folder = File::open(path).map_err(|cause| LoadError::Unreadable { path: path.into(), cause })?;
    match folder.try_lock() {
        Ok(()) => Ok(folder),
        Err(TryLockError::WouldBlock) => Err(RotationError::Busy),
        Err(TryLockError::Error(cause)) => Err(folder::unwritable(path)(cause).into()),
    }
}

/// The plan, at the step to take now. `None` if the CA that was asked for already signs.
async fn prepare(args: &Args, gate: &Gate) -> Result<Option<Plan>, RotationError> {
    let path = args.ca_dir.as_path();
    let (current, target) = (Material::read(path)?, args.to.as_deref().map(read_checked).transpose()?);
    if let Some(plan) = Plan::read(path)?.filter(|plan| args.rollback || !plan.finished) {
        return resume(args, plan, &current, target.as_ref()).map(Some);
    }
    if args.rollback {
        return Err(RotationError::NothingToRollBack);
    }
    let authority = Authority::from_material(&current, path)?;
    let target = match target {
        Some(target) if target.certificate == current.certificate => return Ok(None),
        Some(target) => target,
        None => Material::generate(authority.certificate().organization.as_deref().unwrap_or("lateen"))
            .map_err(Error::from)?,
    };
    let plan = Plan::new(path, current, target)?;
    let problems = gate.progress(plan.step, &Fingerprints::of(&authority)).await.problems;
    if problems.is_empty() { Ok(Some(plan)) } else { Err(RotationError::NotServed(problems)) }
}

fn read_checked(path: &Path) -> Result<Material, LoadError> {
    let material = Material::read(path)?;
    Authority::from_material(&material, path).map(|_| material)
}

fn resume(args: &Args, mut plan: Plan, current: &Material, target: Option<&Material>) -> Result<Plan, RotationError> {
    if current.certificate != plan.old.certificate && current.certificate != plan.new.certificate {
        return Err(RotationError::Replaced(args.ca_dir.join(plan::FILE)));
    }
    match plan.step.direction {
        Direction::Back if !args.rollback => return Err(RotationError::RollingBack),
        // Turning round needs no wait: it returns to a stage that every proxy has been through.
        Direction::Forward if args.rollback => {
            plan.step = plan.step.toward(Direction::Back).ok_or(RotationError::NothingToRollBack)?;
            plan.finished = false;
        }
        _ if target.is_some_and(|target| target.certificate != plan.new.certificate) => {
            return Err(RotationError::OtherTarget);
        }
        _ => {}
    }
    Ok(plan)
}

async fn wait(
    args: &Args,
    gate: &Gate,
    step: Step,
    expected: &Fingerprints,
    report: &mut impl FnMut(&Progress),
) -> Result<(), RotationError> {
    let (start, mut complete_since) = (Instant::now(), None);
    loop {
        let progress = gate.progress(step, expected).await;
        report(&progress);
        if progress.is_complete(args.leave_behind) {
            if complete_since.get_or_insert_with(Instant::now).elapsed() >= args.settle {
                return Ok(());
            }
        } else if start.elapsed() >= args.timeout {
            return Err(RotationError::Timeout(Box::new(progress)));
        } else {
            complete_since = None;
        }
        sleep(POLL_INTERVAL).await;
    }
}
