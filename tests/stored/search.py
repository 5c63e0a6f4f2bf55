from structmargin import SearchSVM

X = ["ACGTACGGT", "ACGTTCGGT", "ACGAACGT", "TTGCATTGA", "TTGCTTGAA", "GTTGCATGA"]
INPUTS = ["CGTACGG", "TGCATTG", "GGTTGCAT"]


def train():
    return SearchSVM(C=1, margin=20).fit(X, ["first"] * 3 + ["second"] * 3)
