"""A dataset plug-in. Use it with --dataset study_folders.py:StudyFolders --data FOLDER."""

from bench.datasets import Dataset, DatasetReader, Sample, Source, TextRules


class StudyFolders(DatasetReader):
    """A folder SITE/PATIENT/STUDY for each study, with report.txt and its PNG views."""

    text = TextRules(length=120, min_count=3)

    @classmethod
    def recognise(cls, source: Source) -> bool:
        return any(source.path.glob("*/*/*/report.txt"))

    def load(self, source: Source) -> Dataset:
        samples = []
        for report in sorted(source.path.glob("*/*/*/report.txt")):
            site, patient, study = report.parts[-4:-1]
            sample = Sample(
                id=f"{site}/{patient}/{study}",
                report=report.read_text(encoding="utf-8"),
                images=sorted(
                    view.relative_to(source.path) for view in report.parent.glob("*.png")
                ),
                patient=f"{site}/{patient}",
                attributes={"site": site},
            )
            samples.append(sample)
        return self.dataset(samples, images=source.path)
