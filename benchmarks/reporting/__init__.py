"""Records in; tables, statistics, figures, HTML, MLflow, the gate and estimates out."""
