# Writes the fixtures in this directory from synthetic counts: gene g of cell c has (g * c) %% 7.
# Needs SeuratObject 4. The classes of Seurat 5 and Bioconductor are declared here, with the slots
# that those packages give them; the tests on the shared data read files that they wrote themselves.
library(Matrix)
library(SeuratObject)

dense <- outer(1:12, 1:8) %% 7
dimnames(dense) <- list(paste0("G", 1:12), paste0("c", 1:8))
counts <- as(dense, "CsparseMatrix")
cell_type <- c("T", "\u03b2", NA, "T", "\u03b2", "T", "T", iconv("na\u00efve", "UTF-8", "latin1"))
metadata <- data.frame(
  cell_type = factor(cell_type), text = cell_type, whole = c(NA, 2:8), row.names = colnames(dense)
)

seurat <- CreateSeuratObject(counts, meta.data = metadata)
seurat <- SetAssayData(seurat, "data", log1p(counts))
seurat[["ADT"]] <- CreateAssayObject(counts[1:2, ] * 100)
DefaultAssay(seurat) <- "ADT"
Idents(seurat) <- rep(c("a", "b"), 4)
seurat@misc$bytes <- as.raw(1:3)
saveRDS(seurat, "seurat.rds")
settings <- list(a = 1)
save(settings, dense, seurat, file = "workspace.rda", compress = "xz")

saveRDS(counts, "sparse.rds", compress = FALSE)
saveRDS(as(counts, "TsparseMatrix"), "triplets.rds", compress = "bzip2")
saveRDS(dense, "dense.rds", ascii = TRUE)
saveRDS(as.data.frame(dense), "frame.rds")
saveRDS(list("Antibody Capture" = counts[1:2, ], "Gene Expression" = counts), "read10x.rds")
saveRDS(metadata, "table.rds")

make_s4 <- function(class, ...) {
  slots <- list(...)
  setClass(class, slots = setNames(rep("ANY", length(slots)), names(slots)))
  do.call(new, c(class, slots))
}

# Two layers with alternating cells. The second lacks a gene whose counts are all 0.
layers <- c("counts.even", "counts.odd")
make_log_map <- function(names, ...) matrix(c(...), ncol = 2, dimnames = list(names, layers))
drop_dimnames <- function(values) `dimnames<-`(values, list(NULL, NULL))
seurat@assays <- list(RNA = make_s4(
  "Assay5",
  layers = setNames(list(drop_dimnames(counts[, c(2, 4, 6, 8)]), drop_dimnames(counts[-7, c(1, 3, 5, 7)])), layers),
  cells = make_log_map(colnames(dense), 1:8 %% 2 == 0, 1:8 %% 2 == 1),
  features = make_log_map(rownames(dense), rep(TRUE, 12), 1:12 != 7)
))
saveRDS(seurat, "split_layers.rds")

assays <- make_s4("SimpleList", listData = list(logcounts = log1p(unname(dense)), counts = unname(dense)))
saveRDS(make_s4(
  "SingleCellExperiment",
  assays = make_s4("SimpleAssays", data = assays),
  colData = make_s4("DFrame", rownames = rownames(metadata), listData = as.list(metadata)),
  NAMES = rownames(dense)
), "experiment.rds")
