use crate::Error;
use crate::error::check_range;

const LARGEST_WORLD: usize = 1 << 20;

/// Each launcher's variables for the rank and the world size, in the order they are tried.
///
/// `sbatch` sets `SLURM_PROCID` and `SLURM_NTASKS` for a script that runs only once, so the size
/// comes from the job step, which only `srun` starts.
const LAUNCHERS: [[&str; 2]; 4] = [
    ["RANK", "WORLD_SIZE"],
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
    ["PMI_RANK", "PMI_SIZE"],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS"],
];

/// One process's place among those that share the data. The default is one process alone.
///
/// ```
/// use batchwise_dataloader::{DataLoader, Shard};
///
/// let loader = DataLoader::builder(vec![0; 9]).batch_size(2).shard(Shard::new(3, 4)?).build()?;
/// assert_eq!(loader.len(), 2); // on every rank
/// # Ok::<(), batchwise_dataloader::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shard {
    rank: usize,
    world: usize,
}

impl Shard {
    /// Process number `rank` of `world`.
    ///
    /// # Errors
    ///
    /// [`Error::Option`] unless `rank < world` and `world` is at most 2^20.
    pub fn new(rank: usize, world: usize) -> Result<Self, Error> {
        check_range("the world size", world, 1, LARGEST_WORLD)?;
        check_range("the rank", rank, 0, world - 1)?;
        Ok(Self { rank, world })
    }

    /// What the launcher says. Both values come from the first of these that is set, and none
    /// means one process.
    ///
    /// | launcher | rank | world size |
    /// |---|---|---|
    /// | torchrun | `RANK` | `WORLD_SIZE` |
    /// | Open MPI | `OMPI_COMM_WORLD_RANK` | `OMPI_COMM_WORLD_SIZE` |
    /// | MPICH | `PMI_RANK` | `PMI_SIZE` |
    /// | Slurm's `srun` | `SLURM_PROCID` | `SLURM_STEP_NUM_TASKS` |
    ///
    /// # Errors
    ///
    /// [`Error::HalfSetLauncher`] for half a pair, except the `SLURM_PROCID=0` that `sbatch` sets
    /// without `srun`. [`Error::Option`] for a value that is no valid number.
    pub fn from_env() -> Result<Self, Error> {
        Self::from_variables(|name| Some(std::env::var_os(name)?.to_string_lossy().into_owned()))
    }

    fn from_variables(read: impl Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let number = |name| {
            let parse = |text: String| {
                let wrong = |_| Error::option(name, format_args!("{text:?}"), "a whole number");
                text.trim().parse::<usize>().map_err(wrong)
            };
            read(name).map(parse).transpose()
        };
        for [rank_name, world_name] in LAUNCHERS {
            let (set, missing) = match (number(rank_name)?, number(world_name)?) {
                (Some(rank), Some(world)) => return Self::new(rank, world),
                (None, None) => continue,
                (Some(0), None) if rank_name == "SLURM_PROCID" => continue,
                (Some(_), None) => (rank_name, world_name),
                (None, Some(_)) => (world_name, rank_name),
            };
            return Err(Error::HalfSetLauncher { set, missing });
        }
        Ok(Self::default())
    }

    /// This process's number, from 0.
    pub fn rank(self) -> usize {
        self.rank
    }

    /// The number of processes.
    pub fn world(self) -> usize {
        self.world
    }
}

impl Default for Shard {
    fn default() -> Self {
        Self { rank: 0, world: 1 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shard(variables: &str) -> Result<(usize, usize), String> {
        let read = |name: &str| {
            let mut pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
            pairs
                .find(|pair| pair.0 == name)
                .map(|pair| pair.1.to_owned())
        };
        let shard = Shard::from_variables(read).map_err(|error| error.to_string())?;
        Ok((shard.rank(), shard.world()))
    }

    #[test]
    fn both_values_come_from_the_first_launcher_that_is_set() {
        let pairs = [
            "SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4",
            "PMI_RANK=4 PMI_SIZE=5",
            "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=6",
            "RANK=6 WORLD_SIZE=7",
        ];
        for last in 0..pairs.len() {
            assert_eq!(shard(&pairs[..=last].join(" ")), Ok((last + 3, last + 4)));
        }
    }

    #[test]
    fn no_launcher_or_sbatch_without_srun_is_one_process() {
        assert_eq!(shard(""), Ok((0, 1)));
        assert_eq!(shard("SLURM_PROCID=0 SLURM_NTASKS=8"), Ok((0, 1)));
    }

    #[test]
    fn half_a_pair_or_a_bad_number_is_an_error() {
        for (variables, message) in [
            (
                "RANK=0 PMI_RANK=0 PMI_SIZE=2",
                "RANK is set, but WORLD_SIZE is not",
            ),
            ("PMI_SIZE=2", "PMI_SIZE is set, but PMI_RANK is not"),
            (
                "SLURM_PROCID=1",
                "SLURM_PROCID is set, but SLURM_STEP_NUM_TASKS is not",
            ),
            (
                "RANK=-1 WORLD_SIZE=2",
                "RANK is \"-1\", but must be a whole number",
            ),
            (
                "RANK=2 WORLD_SIZE=2",
                "the rank is 2, but must be from 0 to 1",
            ),
        ] {
            assert_eq!(shard(variables), Err(message.to_owned()));
        }
    }
}
