# The CRDs have no settings. To make another revision the default one, give its `control` release the tag `default`.
defaultRevision: default
