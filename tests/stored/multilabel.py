from structmargin import MultiLabelSVM

INPUTS = {"hours": [2.0, 40.0, 3.0], "note": ["it crashes", "charged twice", "charged when it crashes"]}


def train():
    table = {
        "hours": [1.0, 3.0, 30.0, 2.0, 70.0, 50.0],
        "note": ["it crashes", "crashes on save", "charged twice", "charged and crashes", "add a theme", "was charged"],
    }
    labels = [["bug"], ["bug"], ["billing"], ["billing", "bug"], ["idea"], ["billing"]]
    return MultiLabelSVM(max_labels=2).fit(table, labels).calibrate(table, labels)
