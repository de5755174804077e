//! Installs, upgrades and removes a mesh, from the Helm charts.
