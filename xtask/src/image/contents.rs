//! The files in each layer. There is no shell and no package manager.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::shell::{Run, command, root};

pub(super) const SYSTEM: &str = "system";
pub(super) const ENVOY: &str = "envoy";
pub(super) const LATEEN: &str = "lateen";

/// What `lateen capture` runs.
const PROGRAMS: [&str; 3] = ["/usr/sbin/nft", "/usr/sbin/ip", "/usr/bin/nsenter"];
const ROOTS: &str = "/etc/ssl/certs/ca-certificates.crt";
const ACCOUNTS: [(&str, &str); 2] = [
    ("/etc/passwd", "root:x:0:0::/:/sbin/nologin\nistio-proxy:x:1337:1337::/:/sbin/nologin\n"),
    ("/etc/group", "root:x:0:\nistio-proxy:x:1337:\n"),
];

/// Makes a folder for each layer.
pub(super) fn lay_out(parent: &Path, lateen: &Path, envoy: &Path) -> Result<()> {
    let system = Folder(parent.join(SYSTEM));
    let mut files = BTreeSet::from(PROGRAMS.map(String::from));
    for program in PROGRAMS.map(Path::new).into_iter().chain([lateen, envoy]) {
        files.extend(libraries(program)?);
    }
    files.iter().try_for_each(|file| system.copy(file.as_ref(), file, 0o755))?;
    system.copy(ROOTS.as_ref(), ROOTS, 0o644)?;
    ACCOUNTS.into_iter().try_for_each(|(file, text)| system.write(file, text))?;
    credit_packages(&system, &files)?;

    Folder(parent.join(ENVOY)).copy(envoy, "/usr/local/bin/envoy", 0o755)?;
    let own = Folder(parent.join(LATEEN));
    own.copy(lateen, "/usr/local/bin/lateen", 0o755)?;
    own.copy(&root().join("LICENSE"), "/usr/share/doc/lateen/LICENSE", 0o644)
}

/// With the loader.
fn libraries(program: &Path) -> Result<Vec<String>> {
    let listing = command("ldd").arg(program).env_remove("LD_LIBRARY_PATH").read();
    let listing = listing.with_context(|| format!("cannot list the libraries of {}", program.display()))?;
    Ok(listing.split_whitespace().filter(|word| word.starts_with('/')).map(String::from).collect())
}

/// Each Debian package's licence, and its record in the place where vulnerability scanners look for it.
fn credit_packages(system: &Folder, files: &BTreeSet<String>) -> Result<()> {
    // Debian may list a file under /bin or /lib though it is found under /usr.
    let patterns = files
        .iter()
        .filter_map(|file| file.rsplit_once('/'))
        .map(|(_, name)| if name.contains(".so") { format!("*-linux-gnu/{name}") } else { format!("*bin/{name}") });
    let owners = command("dpkg-query").arg("--search").args(patterns).read();
    let owners = owners.context("cannot tell which packages the system's files are from; build images on Debian")?;
    let owners =
        owners.lines().filter(|line| !line.starts_with("diversion ")).filter_map(|line| line.split(':').next());
    for package in owners.chain(["ca-certificates"]).collect::<BTreeSet<_>>() {
        let record = command("dpkg-query").args(["--status", package]).read();
        system.write(
            &format!("/var/lib/dpkg/status.d/{package}"),
            &record.with_context(|| format!("cannot describe {package}"))?,
        )?;
        let licence = format!("/usr/share/doc/{package}/copyright");
        system.copy(licence.as_ref(), &licence, 0o644)?;
    }
    Ok(())
}

struct Folder(PathBuf);

impl Folder {
    fn copy(&self, source: &Path, file: &str, mode: u32) -> Result<()> {
        let path = self.place(file)?;
        fs::copy(source, &path).with_context(|| format!("cannot copy {}", source.display()))?;
        Ok(fs::set_permissions(path, Permissions::from_mode(mode))?)
    }

    fn write(&self, file: &str, text: &str) -> Result<()> {
        Ok(fs::write(self.place(file)?, text)?)
    }

    fn place(&self, file: &str) -> Result<PathBuf> {
        let path = self.0.join(file.trim_start_matches('/'));
        fs::create_dir_all(path.parent().unwrap_or(&self.0))?;
        Ok(path)
    }
}
