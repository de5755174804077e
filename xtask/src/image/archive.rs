//! An OCI image archive, which containerd, Podman and Docker all load.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::shell::{Run, command};

/// Nothing of the clock, the user or the file system gets into an archive.
const REPRODUCIBLE: [&str; 7] =
    ["--format=ustar", "--sort=name", "--mtime=@0", "--owner=0", "--group=0", "--numeric-owner", "--mode=u=rwX,go=rX"];
const INDEX_TYPE: &str = "application/vnd.oci.image.index.v1+json";
const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";

/// A file under `blobs`, named by its hash.
struct Blob {
    hash: String,
    size: u64,
}

impl Blob {
    fn adopt(file: &Path, layout: &Path) -> Result<Self> {
        let line = command("sha256sum").arg(file).read().context("cannot run sha256sum")?;
        let blob =
            Self { hash: line.trim_start_matches('\\').chars().take(64).collect(), size: fs::metadata(file)?.len() };
        fs::create_dir_all(layout.join("blobs/sha256"))?;
        fs::rename(file, layout.join(blob.path()))?;
        Ok(blob)
    }

    fn of_json(value: &Value, layout: &Path) -> Result<Self> {
        let file = layout.join("blob");
        fs::write(&file, value.to_string())?;
        Self::adopt(&file, layout)
    }

    fn path(&self) -> String {
        format!("blobs/sha256/{}", self.hash)
    }

    fn digest(&self) -> String {
        format!("sha256:{}", self.hash)
    }

    fn descriptor(&self, media_type: &str) -> Value {
        json!({"mediaType": media_type, "digest": self.digest(), "size": self.size})
    }
}

pub(super) struct Layer(Blob);

impl Layer {
    pub(super) fn pack(folder: &Path, layout: &Path) -> Result<Self> {
        let file = layout.join("blob");
        tar(&file, folder, [".".into()])?;
        Blob::adopt(&file, layout).map(Self)
    }
}

/// Returns the archive's path, within the folder that holds the layers.
pub(super) fn write(layout: &Path, repository: &str, tag: &str, layers: &[&Layer]) -> Result<PathBuf> {
    let (name, layers) = (format!("{repository}:{tag}"), || layers.iter().map(|Layer(blob)| blob));
    let config = Blob::of_json(&config(&layers().map(Blob::digest).collect::<Vec<_>>()), layout)?;
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": config.descriptor("application/vnd.oci.image.config.v1+json"),
        "layers": layers().map(|layer| layer.descriptor("application/vnd.oci.image.layer.v1.tar")).collect::<Vec<_>>(),
    });
    let manifest = Blob::of_json(&manifest, layout)?;
    let mut named = manifest.descriptor(MANIFEST_TYPE);
    named["annotations"] = json!({"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name});
    let layer_paths: Vec<_> = layers().map(Blob::path).collect();
    let listings = [
        ("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
        ("index.json", json!({"schemaVersion": 2, "mediaType": INDEX_TYPE, "manifests": [named]})),
        // Docker's own.
        ("manifest.json", json!([{"Config": config.path(), "RepoTags": [name], "Layers": layer_paths}])),
    ];
    listings.iter().try_for_each(|(file, value)| fs::write(layout.join(file), value.to_string()))?;
    let members =
        listings.map(|(file, _)| file.into()).into_iter().chain([config.path(), manifest.path()]).chain(layer_paths);
    let archive = layout.join("image.tar");
    tar(&archive, layout, members)?;
    Ok(archive)
}

/// The Containerfile says the same.
fn config(layers: &[String]) -> Value {
    json!({
        "os": "linux",
        "architecture": if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" },
        "rootfs": {"type": "layers", "diff_ids": layers},
        "config": {
            "Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin"],
            "User": "1337:1337",
            "WorkingDir": "/",
            "Entrypoint": ["lateen"],
        },
    })
}

fn tar(archive: &Path, folder: &Path, members: impl IntoIterator<Item = String>) -> Result<()> {
    let mut tar = command("tar");
    tar.arg("--create").args(REPRODUCIBLE).arg("--file").arg(archive).arg("--directory").arg(folder).args(members);
    ensure!(tar.status().context("cannot run tar")?.success(), "cannot pack {}", folder.display());
    Ok(())
}
