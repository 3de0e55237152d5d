# Other tools, as external methods. Each runs when `methods` names it. docs/adding-a-method.md has more.

celltypist:
  title: CellTypist
  command: python {peers} celltypist {cells} {labels} {out}
  conda: envs/peers/classic.yaml
singler:
  title: SingleR
  command: python {peers} singler {cells} {labels} {out}
  conda: envs/peers/classic.yaml
symphony:
  title: Symphony
  command: python {peers} symphony {cells} {labels} {out}
  conda: envs/peers/classic.yaml
seurat:
  title: Seurat
  command: python {peers} seurat {cells} {labels} {out}
  conda: envs/peers/seurat.yaml
scanvi:
  title: scANVI
  command: python {peers} scanvi {cells} {labels} {out}
  conda: envs/peers/scanvi.yaml
