use std::fs;
use std::os::unix::fs::MetadataExt;

use lateen_ca::rotation::{Args, Direction, Progress, RotationError, Stage, rotate};
use lateen_identity::{Authority, Material};
use lateen_xds::ResourceType;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;
use tokio::sync::Notify;

use crate::agent::{Mesh, leads_to, subscribe};
use crate::control::Control;
use crate::web::{Reply, Web};
use crate::{parse, until};

const STAGES: [Stage; 3] = [Stage::OldSigns, Stage::NewSigns, Stage::NewOnly];

fn args(control: &Control, flags: &[&str]) -> Args {
    let common = ["--ca-dir", control.ca_dir.to_str().unwrap(), "--control", &control.monitoring.url, "--settle", "0s"];
    parse(&[&common, flags].concat())
}

/// Runs a rotation to its end, and returns its stages.
async fn finish(args: &Args) -> Vec<Stage> {
    let mut stages = Vec::new();
    rotate(args, |progress| stages.push(progress.step.stage)).await.unwrap();
    stages.dedup();
    stages
}

/// Runs a rotation until some progress is reported, and drops it there as a crash would.
async fn crash(args: &Args, at: impl Fn(&Progress) -> bool) {
    let reached = Notify::new();
    tokio::select! {
        outcome = rotate(args, |progress| if at(progress) { reached.notify_one() }) => panic!("{:?}", outcome.err()),
        () = reached.notified() => {}
    }
}

fn assert_all_under(mesh: &Mesh, roots: &str) {
    let proxies = mesh.0.lock().unwrap();
    assert!(!proxies.broke, "at some moment, one proxy would have refused another");
    assert!(proxies.holding.values().all(|own| own.roots == roots && leads_to(&own.chain, roots)));
}

/// Stops a rotation at a stage that only one of two proxies has reached, and then runs the command with `flags`.
async fn interrupt(stage: Stage, flags: &[&str]) -> (Control, Mesh, Material, Vec<Stage>) {
    let (control, mesh) = (Control::start(&[]).await, Mesh::default());
    let original = Material::read(&control.ca_dir).unwrap();
    mesh.join(&control, "quick").await.close();
    let slow = mesh.join(&control, "slow").await;
    slow.add_permits(stage as usize - 1);
    crash(&args(&control, &[]), |progress| {
        progress.step.stage == stage && progress.to_string() == "1 of 2 proxies done; waiting for slow"
    })
    .await;
    slow.close();
    let stages = finish(&args(&control, flags)).await;
    (control, mesh, original, stages)
}

#[tokio::test]
async fn a_rotation_resumes_after_a_crash_at_any_stage() {
    let resume = async |index: usize| {
        let (control, mesh, original, stages) = interrupt(STAGES[index], &[]).await;
        assert_eq!(stages, STAGES[index..]);
        assert_eq!((control.authority().trust_bundle().len(), control.roots() == original.roots), (1, false));
        assert_all_under(&mesh, &control.roots());
    };
    tokio::join!(resume(0), resume(1), resume(2));
}

#[tokio::test]
async fn a_rotation_rolls_back_from_any_stage() {
    let roll_back = async |index: usize| {
        let (control, mesh, original, stages) = interrupt(STAGES[index], &["--rollback"]).await;
        assert_eq!(stages, [Stage::NewSigns, Stage::OldSigns, Stage::OldOnly][2 - index..]);
        assert_eq!(Material::read(&control.ca_dir).unwrap(), original);
        assert_eq!(fs::read_dir(&control.ca_dir).unwrap().count(), 4);
        assert_all_under(&mesh, &original.roots);
    };
    tokio::join!(roll_back(0), roll_back(1), roll_back(2));
}

fn intermediate_under_a_new_root() -> tempfile::TempDir {
    let params = |name: &str| {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
    };
    let root = CertifiedIssuer::self_signed(params("root"), KeyPair::generate().unwrap()).unwrap();
    let (key, folder) = (KeyPair::generate().unwrap(), tempfile::tempdir().unwrap());
    let signer = params("signer").signed_by(&key, &root).unwrap().pem();
    let texts = [signer.clone(), key.serialize_pem(), root.pem(), signer + &root.pem()];
    for (name, text) in [Material::CERTIFICATE, Material::KEY, Material::ROOTS, Material::CHAIN].iter().zip(texts) {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

#[tokio::test]
async fn a_finished_rotation_to_a_given_ca_can_be_undone_across_a_crash() {
    let (control, mesh, target) = (Control::start(&[]).await, Mesh::default(), intermediate_under_a_new_root());
    let (original, to) = (control.roots(), args(&control, &["--to", target.path().to_str().unwrap()]));
    for name in ["a", "b", "c"] {
        mesh.join(&control, name).await.close();
    }
    assert_eq!(finish(&to).await, STAGES);
    assert_eq!(control.authority().certificate(), Authority::load(target.path()).unwrap().certificate());
    assert_all_under(&mesh, &Material::read(target.path()).unwrap().roots);
    for name in ["ca-key.pem", "rotation.json"] {
        assert_eq!(fs::metadata(control.ca_dir.join(name)).unwrap().mode() & 0o777, 0o600);
    }
    assert_eq!(finish(&to).await, []);

    let back = args(&control, &["--rollback"]);
    crash(&back, |progress| (progress.step.stage, progress.step.direction) == (Stage::OldSigns, Direction::Back)).await;
    assert!(matches!(rotate(&to, |_| {}).await, Err(RotationError::RollingBack)));
    assert_eq!(finish(&back).await, [Stage::OldSigns, Stage::OldOnly]);
    assert_all_under(&mesh, &original);
    assert!(matches!(rotate(&back, |_| {}).await, Err(RotationError::NothingToRollBack)));
}

#[tokio::test]
async fn a_proxy_that_cannot_follow_is_named_and_holds_the_rotation_up() {
    let control = Control::start(&[]).await;
    let mut client = subscribe(&control, &control.token(), "deaf\x1b", ResourceType::Cluster).await.unwrap();
    client.next().await.unwrap();
    assert_eq!(control.status(false)["unable"], json!({"count": 1, "names": []}));
    crash(&args(&control, &[]), |progress| progress.unable.count == 1).await;
    let error = rotate(&args(&control, &["--timeout", "0s"]), |_| {}).await.err().unwrap().to_string();
    assert!(error.starts_with("timed out: 0 of 1 proxies done; unable to follow: deaf\\u{1b}\n"), "{error}");
    assert_eq!(finish(&args(&control, &["--leave-behind"])).await, STAGES);
}

#[tokio::test]
async fn nothing_changes_without_every_control_plane_a_good_target_and_the_lock() {
    let (control, stranger) = (Control::start(&[]).await, Control::start(&[]).await);
    let (original, down) = (Material::read(&control.ca_dir).unwrap(), Web::start(None, |_| Reply::Failure).await);
    let refusal = async |flags: &[&str]| rotate(&args(&control, flags), |_| {}).await.err().unwrap();
    for url in [&down.url, &stranger.monitoring.url] {
        assert!(
            matches!(refusal(&["--control", url]).await, RotationError::NotServed(problems) if problems.len() == 1)
        );
    }
    let target = intermediate_under_a_new_root();
    fs::write(target.path().join(Material::KEY), &original.key).unwrap();
    assert!(refusal(&["--to", target.path().to_str().unwrap()]).await.to_string().contains("ca-key.pem"));
    assert_eq!(
        (Material::read(&control.ca_dir).unwrap(), fs::read_dir(&control.ca_dir).unwrap().count()),
        (original, 4)
    );

    let unhurried = Args { settle: std::time::Duration::from_secs(3600), ..args(&control, &[]) };
    let second = async {
        until("the first has begun", || control.status(false)["roots"][1].is_string()).await;
        refusal(&[]).await
    };
    tokio::select! {
        _ = rotate(&unhurried, |_| {}) => panic!("it did not settle"),
        error = second => assert!(matches!(error, RotationError::Busy)),
    }
    assert!(matches!(refusal(&["--to", stranger.ca_dir.to_str().unwrap()]).await, RotationError::OtherTarget));
}
