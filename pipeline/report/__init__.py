"""What people read of a job's result: `show`, `diff`, the closing summary and `report.html`. Nothing imports Beam."""
