SMALL_SUMMARIES = {"memory": "summary:1500", "reports": 16}
"""Settings under which Night Depot gives a few short positions."""
